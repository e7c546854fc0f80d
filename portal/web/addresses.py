"""The portal's own address, for links that leave it."""

from functools import cache

from django.conf import settings
from django.http import HttpRequest
from django.urls import get_script_prefix, reverse


def portal_url(request: HttpRequest) -> str:
    return settings.BERTH_PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")


def path_to(name: str) -> str:
    """As `reverse`, for a route without arguments. Menus ask for the same hundred on every page."""
    return _reversed(name, get_script_prefix())


@cache
def _reversed(name: str, prefix: str) -> str:
    return reverse(name)
