"""Adds the problem document to every operation of the OpenAPI document."""

from typing import Any

from portal.api.problems import MEDIA_TYPE

TEXT = {"type": "string"}
PROBLEM = {
    "type": "object",
    "description": "An RFC 9457 problem document. A refusal may add the figures behind it.",
    "required": ["type", "title", "status", "code", "detail"],
    "properties": {
        "type": TEXT,
        "title": TEXT,
        "status": {"type": "integer"},
        "code": TEXT | {"description": "Stable: programs decide by this."},
        "detail": TEXT | {"description": "The cause, for people."},
        "field": TEXT | {"description": "The field at fault, where there is one."},
        "errors": {
            "type": "array",
            "items": {"type": "object", "properties": {"field": TEXT | {"nullable": True}, "message": TEXT}},
        },
    },
}


def add_problems(result: dict[str, Any], **_: object) -> dict[str, Any]:
    result["components"].setdefault("schemas", {})["Problem"] = PROBLEM
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for operations in result["paths"].values():
        for operation in operations.values():
            operation["responses"]["4XX"] = {"description": "Refused; `code` says why.", "content": content}
            operation["responses"]["503"] = {"description": "Busy; try again.", "content": content}
    return result
