"""The origins of orders' ports: a subdomain each, of BERTH_GATEWAY_DOMAIN or else of `localhost`."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.http.request import split_domain_port

from common.errors import Refusal
from common.restriction import is_restricted, require_unrestricted

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
MAX_NAME_LENGTH = 253
NO_DOMAIN = (
    "Orders have no URLs on this portal until an operator sets BERTH_GATEWAY_DOMAIN to a wildcard domain. "
    "`berthctl port-forward` works without one."
)


def scheme() -> str:
    return "https" if settings.BERTH_PUBLIC_URL.startswith("https://") else "http"


def origin_for(request: HttpRequest, subdomain: str) -> str | None:
    """None if the portal was asked by a real name and has no domain: `.localhost` would lead nowhere.

    Also None for support, which is given no way in.
    """
    if is_restricted():
        return None
    if domain := settings.BERTH_GATEWAY_DOMAIN:
        port = str(urlsplit(settings.BERTH_PUBLIC_URL).port or "")
    else:
        domain, (name, port) = "localhost", split_domain_port(request.get_host())
        if name not in LOOPBACK and not name.endswith(".localhost"):
            return None
    return f"{scheme()}://{subdomain}.{domain}{f':{port}' if port else ''}"


def require_origin(request: HttpRequest, subdomain: str) -> str:
    require_unrestricted("Orders' addresses")
    if origin := origin_for(request, subdomain):
        return origin
    raise Refusal("no_gateway_domain", NO_DOMAIN, status=409)


def subdomain_in(host: str) -> str | None:
    """None if this Host header is not for an order."""
    name = split_domain_port(host)[0]
    subdomain = name.removesuffix(f".{settings.BERTH_GATEWAY_DOMAIN or 'localhost'}")
    return None if subdomain == name or name in settings.ALLOWED_HOSTS else subdomain[:MAX_NAME_LENGTH]


def portal_beside(host: str) -> str:
    """The portal's address, for a browser that has reached an order at this host."""
    port = split_domain_port(host)[1]
    return settings.BERTH_PUBLIC_URL or f"http://127.0.0.1{f':{port}' if port else ''}"
