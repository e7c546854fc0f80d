"""The settings that belong to the pages and the REST API."""

from typing import Any

MIDDLEWARE: list[str] = []
CONTEXT_PROCESSORS: list[str] = []
REST_FRAMEWORK: dict[str, Any] = {"DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"}
SPECTACULAR_SETTINGS: dict[str, Any] = {}
