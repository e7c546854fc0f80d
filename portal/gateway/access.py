"""Authenticates a gateway request by its API token or portal login, and finds the order that it may use."""

from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from aiohttp import web
from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest, parse_cookie
from django.http.request import split_domain_port, validate_host

from accounts.models import Action, SignInPolicy, User
from accounts.tokens import digest_of, token_with_digest
from accounts.viewing import only_supports
from common.errors import Refusal, forbidden
from common.restriction import withheld
from common.threads import in_database
from portal.gateway.front import portal_cookies
from portal.signin.middleware import has_totp
from portal.web.api.throttling import request_count
from portal.web.viewing import HEADER, SESSION_KEY
from scheduling.models import Order
from scheduling.orders.entering import order_for

INSIDE = "Logs, files, shells and ports"


@dataclass(frozen=True)
class Credential:
    """What a caller's access rests on. A login's `key` is as secret as its cookie."""

    kind: Literal["token", "login"]
    key: str

    def user(self) -> User:
        """Reads the database, and refuses once the token or the login has ended."""
        if self.kind == "token":
            return _not_support(token_with_digest(self.key).user)
        request = HttpRequest()
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(self.key)
        user = get_user(request)
        if not isinstance(user, User):
            raise Refusal("not_authenticated", "Your login has ended. Log in again.", status=401)
        if SESSION_KEY in request.session:
            raise withheld(INSIDE)
        if SignInPolicy.current().requires_totp(user) and not has_totp(user):
            raise forbidden("Set up an authenticator app first.")
        return _not_support(user)


def _not_support(user: User) -> User:
    """The role gives nothing here in any case. This says why, where the answer would be 404."""
    if only_supports(user):
        raise withheld(INSIDE)
    return user


@dataclass(frozen=True)
class OrderAccess:
    """Calling it checks it, so it can be given to `holding.held`."""

    credential: Credential
    order_id: int
    action: Action = Action.ORDER

    def __call__(self) -> tuple[User, Order]:
        user = self.credential.user()
        return user, order_for(user, self.order_id, self.action)


def credential_of(request: web.Request) -> Credential:
    """For a request to the portal's own host."""
    if not validate_host(split_domain_port(request.host)[0], settings.ALLOWED_HOSTS):
        raise Refusal("invalid", "Berth does not answer to this host name.")
    if HEADER in request.headers:
        raise withheld(INSIDE)
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return Credential("token", digest_of(secret.strip().encode(errors="replace").decode()))
    key = parse_cookie(portal_cookies(request)).get(settings.SESSION_COOKIE_NAME, "")
    if not (key.isascii() and key.isalnum()):
        raise Refusal("not_authenticated", "Send an API token as `Authorization: Bearer TOKEN`.", status=401)
    if not _is_from_portal(request):
        raise forbidden("A login counts only on the portal's own pages.")
    return Credential("login", key)


def _is_from_portal(request: web.Request) -> bool:
    """A browser sends the portal's cookies for an order's scripts too, if their hosts share a domain."""
    if origin := request.headers.get("Origin"):
        schemes = ["https"] if settings.SESSION_COOKIE_SECURE else ["http", "https"]
        return origin in (settings.BERTH_PUBLIC_URL, *(f"{scheme}://{request.host}" for scheme in schemes))
    if request.method not in ("GET", "HEAD") or "Upgrade" in request.headers:
        return False
    is_link = request.headers.get("Sec-Fetch-Dest") == "document"
    return is_link or request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")


async def user_of(request: web.Request) -> User:
    """Counts against the caller's rate limit."""
    credential = credential_of(request)

    def check() -> User:
        request_count(user := credential.user())
        return user

    return await in_database(check)


async def order_of(request: web.Request, action: Action = Action.ORDER) -> tuple[User, Order, OrderAccess]:
    """For a route below `answers.ORDER`."""
    user = await user_of(request)
    access = OrderAccess(credential_of(request), int(request.match_info["order"]), action)
    return user, await in_database(order_for, user, access.order_id, action), access
