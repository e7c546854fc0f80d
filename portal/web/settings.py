"""The settings that belong to the pages and the REST API."""

import re
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

MIDDLEWARE = [
    "portal.web.middleware.PortalMiddleware",
    "portal.web.concurrency.ConcurrencyMiddleware",
    "portal.web.api.parameters.ParametersMiddleware",
    "portal.web.api.idempotency.IdempotencyMiddleware",
    "portal.web.submissions.SubmissionMiddleware",
]
CONTEXT_PROCESSORS = ["portal.web.navigation.shell"]
TAG_LIBRARIES = {
    name: f"portal.web.tags.{name}"
    for name in ("admin_menu", "berth", "charts", "finance", "orders", "quotes")
}
FORM_RENDERER = "portal.web.forms.Renderer"
REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["portal.web.api.access.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_THROTTLE_CLASSES": ["portal.web.api.throttling.RateLimit"],
    "DEFAULT_PARSER_CLASSES": ["portal.web.api.parsing.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "portal.web.api.parsing.Negotiation",
    "DEFAULT_PAGINATION_CLASS": "portal.web.api.paging.Paging",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "portal.web.api.inspector.Inspector",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "portal.web.api.problems.exception_handler",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS: dict[str, Any] = {
    "TITLE": "Berth",
    "DESCRIPTION": "Order, reserve and account for GPU capacity.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "COMPONENT_SPLIT_REQUEST": True,
    # Choices stay inline: many fields called `state` or `kind` would otherwise compete for one name.
    "POSTPROCESSING_HOOKS": ["portal.web.api.schema.add_conventions"],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
}


def gateway_domain(given: str, public_url: str) -> str:
    """BERTH_GATEWAY_DOMAIN, if orders can be served below it without endangering the portal."""
    domain, portal = given.strip().lower().removeprefix("*."), urlsplit(public_url).hostname or ""
    if not domain:
        return ""
    if not re.fullmatch(r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{0,62}", domain):
        problem = f"is {given!r}. Give a domain, such as berth-work.example."
    elif not portal:
        problem = "needs BERTH_PUBLIC_URL, where its visitors log in."
    elif portal.endswith(f".{domain}"):
        problem = f"cannot be {domain}, since the portal's own name is below that."
    elif portal.split(".")[-2:] == domain.split(".")[-2:] and not public_url.startswith("https://"):
        problem = (
            "shares a domain with the portal, so orders could set its cookies. Use HTTPS, or another domain."
        )
    else:
        return domain
    raise ImproperlyConfigured(f"BERTH_GATEWAY_DOMAIN {problem}")
