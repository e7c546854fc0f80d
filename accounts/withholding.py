"""Blanks what may hold a secret as it leaves the database in a restricted request, in every model."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.apps import apps
from django.db import models

from common.restriction import WITHHELD, is_restricted

# By the name of a column, or of a key at any depth of a JSON column, such as a template's body.
BLANKS: dict[str, Callable[[Any], Any]] = {
    "env": lambda variables: dict.fromkeys(variables, WITHHELD) if isinstance(variables, dict) else WITHHELD,
    "endpoints": lambda _: [],
    "log_tail": lambda _: "",
}
# People choose the keys of these, and a tag called `env` is no secret.
FREELY_KEYED = ("cost_tags", "inputs", "mounts", "volumes")


def withholding_install() -> None:
    """Once, when the models are loaded. `EncryptedTextField` looks after itself."""
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if isinstance(field, models.JSONField) or field.name in BLANKS:
                vars(field)["from_db_value"] = _converter(field.name, getattr(field, "from_db_value", None))


def _converter(name: str, parse: Callable[..., Any] | None) -> Callable[..., Any]:
    def convert(value: Any, *context: Any) -> Any:
        if value is None:
            return None
        if parse and value in ("[]", "{}"):  # most of an order's twenty JSON columns
            return [] if value == "[]" else {}
        value = parse(value, *context) if parse else value
        return _blanked(name, value) if is_restricted() else value

    return convert


def _blanked(name: str, value: Any) -> Any:
    if hasattr(value, "withheld"):  # a value that is read only later
        return value.withheld(partial(_blanked, name))
    if value and name in BLANKS:
        return BLANKS[name](value)
    if isinstance(value, dict) and name not in FREELY_KEYED:
        return {key: _blanked(key, inner) for key, inner in value.items()}
    return [_blanked("", inner) for inner in value] if isinstance(value, list) else value
