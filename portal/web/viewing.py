"""Runs support's requests, and those that view as a user, under `common.restriction`. No view has to ask for it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple
from urllib.parse import unquote

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from accounts.models import User
from accounts.viewing import EVERYONE, only_supports, reader_for
from common.errors import Refusal, invalid
from common.restriction import read_only, restricted
from portal.web.zones import billing_zone_activate

HEADER = "Berth-View-As"
SESSION_KEY = "view_as"
STACK = "berth.restriction"  # in META

# Routes by name. Whatever is not listed is restricted, and takes no POST.
WAYS_OUT = ("logout", "view-as-stop")
# How the names begin of those that concern only the caller's own account. The support role gives nothing in them.
OWN_ACCOUNT = (
    *("login", "account_", "mfa_", "openid_connect_", "join", "profile", "view-as"),
    *("token", "notification", "api-token-", "api-notification"),
)
# These take a POST, and stay restricted.
ONLY_ASKING = ("order-preview", "reservation-preview", "api-quotes", "api-chain-quote")


class Viewing(NamedTuple):
    """What the banner shows."""

    viewer: User
    user: User | None  # None for all tenants
    can_stop: bool


class ViewingMiddleware:
    """The last one, so that the others deal with whoever is really logged in."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        with ExitStack() as request.META[STACK]:
            response = self.get_response(request)
        if isinstance(response, StreamingHttpResponse) and hasattr(request, "viewing"):
            response.streaming_content = _restricted_stream(response.streaming_content)  # type: ignore[arg-type]
        return response

    def process_view(self, request: HttpRequest, *_: object) -> HttpResponse | None:
        if request.path_info.startswith("/api/v1/") or not isinstance(request.user, User):
            return None
        try:
            reader = _restrict(request, request.user, request.session.get(SESSION_KEY), "pages")
        except Refusal as refusal:
            if not hasattr(request, "viewing"):  # the role or the user has gone
                request.session.pop(SESSION_KEY, None)
            return render(request, "error.html", {"refusal": refusal}, status=refusal.status)
        if hasattr(request, "viewing"):
            request.user = reader
            timezone.activate(reader.zone)
            billing_zone_activate(request)
        return None


def token_reader(request: HttpRequest, user: User) -> User:
    """Who a REST request with this user's token acts as."""
    name = request.headers.get(HEADER)
    if name is not None and not ((name := unquote(name).strip()) and name.isprintable()):
        raise invalid(HEADER, f"{HEADER} takes a username, or {EVERYONE} for every tenant.")
    return _restrict(request, user, name, "REST")


def _restrict(request: HttpRequest, user: User, asked: str | None, through: str) -> User:
    """From here to the end of the request, if it has to be."""
    route = request.resolver_match.view_name if request.resolver_match else ""
    name = asked or (EVERYONE if only_supports(user) else None)
    if name is None or route in WAYS_OUT or (name == EVERYONE and route.startswith(OWN_ACCOUNT)):
        return user
    reader = reader_for(user, name, through=through)
    vars(request)["viewing"] = Viewing(user, None if reader.reads_all else reader, can_stop=bool(asked))
    if request.method not in ("GET", "HEAD", "OPTIONS") and route not in ONLY_ASKING:
        raise read_only()
    request.META[STACK].enter_context(restricted())
    return reader


def _restricted_stream(pieces: Iterable[Any]) -> Iterator[Any]:
    rest = iter(pieces)
    while True:
        with restricted():
            piece = next(rest, None)
        if piece is None:
            return
        yield piece
