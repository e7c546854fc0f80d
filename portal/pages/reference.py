"""The API reference, rendered from the OpenAPI document."""

import json
from collections import defaultdict
from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from drf_spectacular.generators import SchemaGenerator

Schema = dict[str, Any]
TONES = {"get": "blue", "post": "green", "delete": "red"}


class Document:
    def __init__(self) -> None:
        self.openapi = SchemaGenerator().get_schema(request=None, public=True)

    def resolve(self, schema: Schema) -> Schema:
        target = schema.get("$ref") or schema.get("allOf", [{}])[0].get("$ref")
        return self.openapi["components"]["schemas"][target.rpartition("/")[2]] | schema if target else schema

    def type_of(self, schema: Schema) -> str:
        schema = self.resolve(schema)
        if "enum" in schema:
            return " | ".join(str(choice) for choice in schema["enum"] if choice)
        if schema.get("type") == "array":
            return f"list of {self.type_of(schema.get('items', {}))}"
        return str(schema.get("format") or schema.get("type", "any"))

    def fields(self, schema: Schema, prefix: str = "") -> list[Schema]:
        schema = self.resolve(self.resolve(schema).get("items", schema))
        rows = []
        for name, field in schema.get("properties", {}).items():
            rows.append(self.row(prefix + name, field, name in schema.get("required", ())))
            rows += self.fields(field, f"{prefix}{name}.")
        return sorted(rows, key=lambda row: not row["required"]) if not prefix else rows

    def row(self, name: str, schema: Schema, required: bool) -> Schema:
        text = schema.get("description", "")
        return {"name": name, "type": self.type_of(schema), "required": required, "text": text}

    def operation(self, path: str, method: str, operation: Schema) -> Schema:
        body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
        status, answer = next(iter(operation["responses"].items()))
        media_type, content = next(iter(answer.get("content", {"": {}}).items()))
        parameters = [
            self.row(given["name"], given["schema"] | given, given.get("required", False))
            for given in operation.get("parameters", [])
            if given["in"] != "path"
        ]
        answered = [row | {"required": False} for row in self.fields(content.get("schema", {}))]
        return {
            "method": method.upper(),
            "tone": TONES.get(method, "yellow"),
            "path": path.removeprefix("/api/v1/"),
            "summary": operation.get("summary", ""),
            "description": operation.get("description", ""),
            "examples": [json.dumps(given["value"]) for given in body.get("examples", {}).values()],
            "tables": [("Parameters", parameters), ("Body", self.fields(body.get("schema", {})))],
            "answer": (f"Answers {status} {media_type}", answered),
        }


@cache
def _groups() -> list[tuple[str, list[Schema]]]:
    document, groups = Document(), defaultdict(list)
    for path, operations in document.openapi["paths"].items():
        for method, operation in operations.items():
            groups[operation["tags"][0]].append(document.operation(path, method, operation))
    return sorted(groups.items())


@login_required
def reference(request: HttpRequest) -> HttpResponse:
    context = {"groups": _groups(), "root": request.build_absolute_uri("/api/v1/")}
    return render(request, "pages/reference.html", context)
