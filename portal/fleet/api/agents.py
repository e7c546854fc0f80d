"""The routes on which agents join and report. Plain views, because a fleet calls them dozens of times a second."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from pydantic import BaseModel, ValidationError

from common.errors import Refusal
from portal.web.api.problems import problem
from scheduling.backends.baremetal import protocol
from scheduling.backends.baremetal.agents import agent_join
from scheduling.backends.baremetal.logs import tails_record
from scheduling.backends.baremetal.reports import report_record
from scheduling.backends.baremetal.senders import sender_authenticate

Body = TypeVar("Body", bound=BaseModel)


def agent_route(view: Callable[..., dict[str, Any]]) -> Callable[..., JsonResponse]:
    @csrf_exempt
    @wraps(view)
    def answer(request: HttpRequest, **arguments: int) -> JsonResponse:
        if request.method != "POST":
            return problem(405)
        try:
            return JsonResponse(view(request, **arguments))
        except Refusal as refusal:
            return problem(refusal.status, refusal.code, refusal.message)

    return answer


def _secret(request: HttpRequest) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def _body(request: HttpRequest, model: type[Body]) -> Body:
    length = request.headers.get("Content-Length", "")
    if length.isdecimal() and int(length) > protocol.MAX_BYTES:
        raise Refusal("too_large", f"A report is at most {protocol.MAX_BYTES // 2**20} MiB.", status=413)
    try:
        return model.model_validate_json(request.body)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))[:200]
        raise Refusal("invalid", f"{place or 'The body'}: {first['msg']}") from None


@agent_route
def join(request: HttpRequest) -> dict[str, Any]:
    body = _body(request, protocol.Join)
    agent = agent_join(secret=_secret(request), name=body.name, credential=body.credential)
    return {"node": agent.node_id, "name": agent.node.name}


@agent_route
def report(request: HttpRequest, node: int) -> dict[str, Any]:
    sender = sender_authenticate(node, _secret(request))
    answer = report_record(sender, body := _body(request, protocol.Report))
    tails_record(node, body)
    return answer
