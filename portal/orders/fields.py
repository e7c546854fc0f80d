"""Form fields that parse durations, commands, variables, ports and sweeps."""

import json
import re
import shlex
from decimal import Decimal
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from common.errors import Refusal
from portal.orders.api.input import VariantInput
from portal.web.api.parsing import read_json

SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
AMOUNT = r"(\d{1,9}(?:\.\d{1,9})?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"


def _words(text: str) -> list[str]:
    try:
        # A command copied from a script continues its lines with backslashes.
        return shlex.split(re.sub(r"\\\r?\n", " ", text).replace("\r\n", "\n"))
    except ValueError as error:
        raise ValidationError(f"{error}. Quote as you would in a shell.") from None


def _pairs(words: list[str]) -> dict[str, str]:
    pairs = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or not name:
            raise ValidationError(f"Write NAME=value; {word[:50]} is not that.")
        if name in pairs:
            raise ValidationError(f"{name[:50]} is given twice.")
        pairs[name] = value
    return pairs


class ParsedField(forms.CharField):
    """Validated as text, then parsed. An initial value is formatted so that it parses to itself."""

    def __init__(self, *, rows: int = 0, placeholder: str = "", **options: Any) -> None:
        attrs = {"class": "font-monospace", "spellcheck": "false", "placeholder": placeholder}
        widget = forms.Textarea(attrs | {"rows": rows}) if rows else forms.TextInput(attrs)
        super().__init__(required=False, max_length=100_000, widget=widget, **options)

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        return self.parse(text) if text else None

    def prepare_value(self, value: Any) -> Any:
        return value if value is None or isinstance(value, str) else self.format(value)

    def parse(self, text: str) -> Any:
        raise NotImplementedError

    def format(self, value: Any) -> str:
        return str(value)


class DurationField(ParsedField):
    def parse(self, text: str) -> int:
        if not re.fullmatch(f"(?:{AMOUNT})+", text.lower()):
            raise ValidationError("Give a length with its unit, such as 90m, 2h or 1d 12h.")
        return int(sum(Decimal(count) * SECONDS[unit[0]] for count, unit in re.findall(AMOUNT, text.lower())))

    def format(self, value: int) -> str:
        return next(f"{value // size}{unit}" for unit, size in SECONDS.items() if value % size == 0)


class CommandField(ParsedField):
    def parse(self, text: str) -> list[str]:
        return _words(text)

    def format(self, value: list[str]) -> str:
        return shlex.join(value)


class PairsField(ParsedField):
    def parse(self, text: str) -> dict[str, str]:
        return _pairs(_words(text))

    def format(self, value: dict[str, str]) -> str:
        return "\n".join(f"{shlex.quote(name)}={shlex.quote(str(text))}" for name, text in value.items())


class PortsField(ParsedField):
    def parse(self, text: str) -> list[int]:
        ports = text.replace(",", " ").split()
        if not all(re.fullmatch("[0-9]{1,5}", port) for port in ports):
            raise ValidationError("Give port numbers, such as 8000, 9090.")
        return [int(port) for port in ports]

    def format(self, value: list[int]) -> str:
        return ", ".join(map(str, value))


class IdsField(ParsedField):
    def parse(self, text: str) -> list[int | str]:
        words = re.findall(r"[^\s,#]+", text)
        return [int(word) if re.fullmatch("[0-9]{1,18}", word) else word for word in words]

    def format(self, value: list[int | str]) -> str:
        return ", ".join(map(str, value))


class VariantsField(ParsedField):
    """A line of variables each. One that changes more, as a template from the API may, is a line of JSON."""

    def parse(self, text: str) -> list[dict[str, Any]]:
        variants = []
        for number, line in enumerate(text.splitlines(), 1):
            try:
                if line.strip():
                    variants.append(_variant(line.strip()))
            except ValidationError as error:
                raise ValidationError(f"Line {number}: {error.message}") from None
        return variants

    def format(self, value: list[dict[str, Any]]) -> str:
        return "\n".join(map(_variant_line, value))


def _variant(line: str) -> dict[str, Any]:
    if not line.startswith("{"):
        return {"env": _pairs(_words(line))}
    try:
        variant = VariantInput(data=read_json(line))
    except Refusal as refusal:
        raise ValidationError(refusal.message) from None
    if not variant.is_valid():
        raise ValidationError(f"Check its {min(variant.errors)}.")
    return dict(variant.validated_data)


def _variant_line(variant: dict[str, Any]) -> str:
    line = shlex.join(map("=".join, variant["env"].items())) if variant.keys() == {"env"} else ""
    return line if line and line.isprintable() else json.dumps(variant)


def named_variants(variants: list[dict[str, Any]], sweep: str) -> list[dict[str, Any]]:
    """Each job is called after its sweep and its own variables."""
    prefix = f"{sweep[:60]}: " if sweep else ""
    return [{"name": f"{prefix}{_variant_line(variant)}"[:100], **variant} for variant in variants]
