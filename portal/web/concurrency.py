"""Keeps each organisation's costly requests, on pages and over REST, to its share of a web server."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import DatabaseError, InterfaceError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render

from accounts.models import User
from accounts.tokens import token_authenticate
from common.errors import Refusal
from common.slots import MAX_REST_S, Pace, slot_take, turn
from portal.web.api.access import bearer_secret
from portal.web.api.long_lists import PIECE_BYTES
from portal.web.api.problems import is_api, refused
from scheduling.models import Order

# Both are well under a web process's threads, and a person alone cannot take all of their organisation's.
SLOTS_OF_ORGANISATION = 5
SLOTS_OF_PERSON = 4
JOBS_A_SECOND = (
    100  # of sweeps and chains that are sent in parallel: each job that waits lengthens every cycle
)
NO_SLOT_HEADER = "Berth-No-Slot"  # tells the gateway that nothing was done
NO_SLOT = (
    f"A person can have {SLOTS_OF_PERSON} quotes, bookings, sweeps, reports or exports under way at once,"
    f" and an organisation {SLOTS_OF_ORGANISATION}."
)
TOO_FAST = (
    f"An organisation's sweeps and chains add {JOBS_A_SECOND} jobs a second when they are sent in parallel."
)

# Routes by name: those that run the engine, search, make many orders, or add up many rows.
COSTLY = {
    *("api-quotes", "api-chain-quote", "order-new", "order-preview", "chain-new", "chain-rerun"),
    *("api-sweeps", "api-chain-rerun", "api-chain-cancel", "chain-cancel", "orders-bulk"),
    *("api-order-extension", "api-order-preview", "api-project-preview", "order-change", "order-extend"),
    *("api-reservation-earliest", "api-reservation-preview", "reservation-preview", "reservation-change"),
    *("calendar", "api-calendar", "api-waste"),
    *("costs", "costs-file", "api-costs", "api-costs-file", "sizes", "usage", "api-usage", "ledger"),
    *("export", "api-export", "statement", "api-statements"),
    *("workload", "history-jobs", "history-nodes", "api-workload", "api-history-jobs", "api-history-nodes"),
}
COSTLY_TO_WRITE = {
    *("api-chain-list", "api-order-detail"),
    *("api-reservation-list", "api-reservation-detail", "reservation-new"),
    *("api-commitment-list", "commitment-new", "api-project", "tenant-project"),
}
ADD_JOBS = {"api-sweeps", "api-chain-list", "api-chain-rerun", "chain-new", "chain-rerun"}


class _Held(threading.local):
    """What this thread's request holds. A thread serves one at a time, to the last byte."""

    def __init__(self) -> None:
        self.slots, self.turn = ExitStack(), ExitStack()
        self.tenant = ""


_held = _Held()


class ConcurrencyMiddleware:
    """A costly request takes a slot or is refused, and then waits for its organisation's turn to compute."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        _held.slots.close()  # of a download that its server never closed
        _held.slots, _held.tenant = ExitStack(), ""
        with _held.slots as slots, _held.turn:
            response = self.get_response(request)
            if _held.tenant and isinstance(response, StreamingHttpResponse):
                _held.slots = slots.pop_all()
                response.streaming_content = _Download(response.streaming_content, _held.tenant, _held.slots)
        return response

    def process_view(self, request: HttpRequest, *_view: object) -> HttpResponse | None:
        route = request.resolver_match.view_name if request.resolver_match else ""
        is_costly = route in COSTLY or (route in COSTLY_TO_WRITE and request.method not in ("GET", "HEAD"))
        if not is_costly or (user := _caller(request)) is None:
            return None
        tenant = _tenant_of(user)
        for name, count in ((f"user-{user.pk}", SLOTS_OF_PERSON), (tenant, SLOTS_OF_ORGANISATION)):
            if (slot := slot_take(_folder(), name, count)) is None:
                _held.slots.close()
                return _refusal(request, NO_SLOT, 1)
            _held.slots.enter_context(slot)
        if is_api(request):
            with suppress(RequestDataTooBig):
                _ = request.body  # now, so that a slow sender does not keep the turn
        _held.tenant = tenant
        if route in ADD_JOBS and request.method == "POST":
            return _paced_turn(request, user, tenant)
        _held.turn.enter_context(turn(_folder(), tenant))
        return None


def _paced_turn(request: HttpRequest, user: User, tenant: str) -> HttpResponse | None:
    pace = _held.turn.enter_context(closing(Pace(_folder(), tenant)))
    if (left_s := pace.left_s()) <= MAX_REST_S:
        _held.turn.enter_context(turn(_folder(), tenant))
        left_s = pace.left_s()
    if left_s > MAX_REST_S:
        return _refusal(request, TOO_FAST, math.ceil(left_s))
    time.sleep(left_s)
    last = Order.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
    added = Order.objects.filter(created_by=user, pk__gt=last)
    _held.turn.callback(lambda: pace.pause(_count(added) / JOBS_A_SECOND))
    return None


def _count(orders: QuerySet[Order]) -> int:
    try:
        return orders.count()
    except (DatabaseError, InterfaceError):  # the request has its answer, which this must not replace
        return 0


class _Download:
    """Keeps its slots until it is closed, but has the turn only to make a piece: a slow reader stalls nobody."""

    def __init__(self, pieces: Any, tenant: str, slots: ExitStack) -> None:
        self._pieces, self._tenant, self.close = iter(pieces), tenant, slots.close
        self._least = 0  # the headers go out with the first piece, so that one waits for no other

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        """Short rows are made together, or each would wait for a whole request of a colleague's."""
        with turn(_folder(), self._tenant):
            parts = [next(self._pieces)]
            size = len(parts[0])
            while size < self._least and (part := next(self._pieces, None)) is not None:
                parts.append(part)
                size += len(part)
        self._least = PIECE_BYTES
        return b"".join(parts)


def _folder() -> Path:
    return Path(settings.BERTH_HOME, "slots")


def _caller(request: HttpRequest) -> User | None:
    """None for a stranger, whom the route refuses."""
    if not is_api(request):
        return request.user if isinstance(request.user, User) else None
    try:
        return token_authenticate(bearer_secret(request) or "").user
    except Refusal:
        return None


def _tenant_of(user: User) -> str:
    """The organisation that they joined first: no other can move them to its own share by giving them a role."""
    first = user.memberships.order_by("pk").values_list("organisation", flat=True).first()
    if first is None and user.has_global_role:
        return f"staff-{user.pk}"
    return f"organisation-{first or 'none'}"


def _refusal(request: HttpRequest, rule: str, wait_s: int) -> HttpResponse:
    message = f"{rule} Nothing was done. Try again in {wait_s} s."
    refusal = Refusal("concurrency_limit", message, status=429, retry_after=wait_s)
    if is_api(request):
        response: HttpResponse = refused(refusal)
    else:
        response = render(request, "429.html", {"refusal": refusal}, status=429)
    response["Retry-After"], response[NO_SLOT_HEADER] = str(wait_s), "1"
    return response
