"""Checks on what an order runs: its image, command, variables, ports and key."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from billing.consumption import require_cost_tags
from catalogue.models import Kind
from catalogue.vendors import vendors
from common.errors import Refusal, invalid
from common.text import UNSTORABLE, size_of
from scheduling.models import Order
from scheduling.orders.environment import registry_credential, secret_variables
from scheduling.orders.kinds import KINDS
from scheduling.orders.secrets import VARIABLE_NAME

IMAGE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._/:@+-]{0,499}")
MAX_NAME_LENGTH = 100
MAX_TEXT_BYTES = 64 * 1024
MAX_KEY_BYTES = 16 * 1024
MAX_PORTS = 20


def check_contents(order: Order) -> None:
    check_program(order)
    _check_name(order.name)
    require_cost_tags(order.cost_tags)
    if len(order.ports) > MAX_PORTS or not all(1 <= port <= 65535 for port in order.ports):
        raise invalid("ports", f"Give at most {MAX_PORTS} ports, each from 1 to 65535.")
    if "ssh_key" in KINDS[order.kind].fields:
        _check_ssh_key(order.ssh_key)
    if order.secrets:
        secret_variables(order)
    registry_credential(order)


def check_program(order: Order) -> None:
    check_variant(order, {"command": order.command, "args": order.args, "env": order.env})
    _check_variables("secrets", order.secrets)


def check_variant(order: Order, own: Mapping[str, Any]) -> None:
    """For an order that is made from one that has been checked, with these fields of its `own`."""
    if order.image or ("image" in KINDS[order.kind].fields and order.kind != Kind.MACHINE):
        _check_image(order)
    if own.get("name"):
        _check_name(order.name)
    for field in ("command", "args"):
        _check_text(field, own.get(field) or (), MAX_TEXT_BYTES)
    if "env" in own:
        variables = order.env
        _check_text("env", [*variables, *variables.values()], MAX_TEXT_BYTES)
        _check_variables("env", own["env"])


def _check_variables(field: str, names: Iterable[str]) -> None:
    # These would show a container cards that are not its own.
    reserved = {
        name for one in vendors().values() for name in (one.visibility_variable, *one.reserved_variables)
    }
    for name in names:
        if not VARIABLE_NAME.fullmatch(name):
            raise invalid(field, f"{json.dumps(name[:100])} is not the name of a variable.")
        if name in reserved:
            raise invalid(field, f"{name} is set by the pool.")


def _check_name(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH:
        raise invalid("name", f"This is longer than {MAX_NAME_LENGTH} characters.")
    _check_text("name", [name], MAX_TEXT_BYTES)


def _check_text(field: str, texts: Collection[str], most_bytes: int) -> None:
    text = "".join(texts)
    if max(size_of(text), len(texts)) > most_bytes:
        raise invalid(field, f"This is longer than {most_bytes // 1024} KiB, counted in bytes of UTF-8.")
    if UNSTORABLE.search(text):
        raise invalid(field, "This holds a character that is not text.")


def _check_image(order: Order) -> None:
    if not order.image:
        raise invalid("image", "Name an image: this service has no default.")
    if not IMAGE.fullmatch(order.image) or ".." in order.image:
        raise invalid("image", "This is not the name of an image, such as pytorch/pytorch:2.6.0.")
    patterns = order.service.allowed_images
    if (
        patterns
        and order.image != order.service.image
        and not any(fnmatchcase(order.image, pattern) for pattern in patterns)
    ):
        raise Refusal(
            "image_not_allowed",
            f"This service runs only images that match {', '.join(patterns)}.",
            field="image",
        )


def _check_ssh_key(key: str) -> None:
    _check_text("ssh_key", [key], MAX_KEY_BYTES)
    try:
        load_ssh_public_key(key.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise invalid("ssh_key", "Give your public SSH key: the one line of a .pub file.") from None
    if not key.isprintable():
        raise invalid("ssh_key", "Give one public SSH key, on one line.")
