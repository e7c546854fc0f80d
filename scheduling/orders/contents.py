"""Checks on what an order runs: its image, command, variables, ports and key."""

import json
import re
from fnmatch import fnmatchcase

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from billing.consumption import require_cost_tags
from catalogue.models import Kind
from catalogue.vendors import vendors
from common.errors import Refusal, invalid
from common.text import UNSTORABLE
from scheduling.models import Order
from scheduling.orders.environment import registry_credential, secret_variables
from scheduling.orders.kinds import KINDS
from scheduling.orders.secrets import VARIABLE_NAME

IMAGE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._/:@+-]{0,499}")
MAX_TEXT_LENGTH = 64 * 1024
MAX_PORTS = 20


def check_contents(order: Order) -> None:
    check_program(order)
    _check_text("name", [order.name], 100)
    require_cost_tags(order.cost_tags)
    if len(order.ports) > MAX_PORTS or not all(1 <= port <= 65535 for port in order.ports):
        raise invalid("ports", f"Give at most {MAX_PORTS} ports, each from 1 to 65535.")
    if "ssh_key" in KINDS[order.kind].fields:
        _check_ssh_key(order.ssh_key)
    if order.secrets:
        secret_variables(order)
    registry_credential(order)


def check_program(order: Order) -> None:
    if order.image or ("image" in KINDS[order.kind].fields and order.kind != Kind.MACHINE):
        _check_image(order)
    _check_text("command", order.command, MAX_TEXT_LENGTH)
    _check_text("args", order.args, MAX_TEXT_LENGTH)
    _check_text("env", [*order.env, *order.env.values()], MAX_TEXT_LENGTH)
    # These would show a container cards that are not its own.
    reserved = {
        name for one in vendors().values() for name in (one.visibility_variable, *one.reserved_variables)
    }
    for field, names in (("env", order.env), ("secrets", order.secrets)):
        for name in names:
            if not VARIABLE_NAME.fullmatch(name):
                raise invalid(field, f"{json.dumps(name[:100])} is not the name of a variable.")
            if name in reserved:
                raise invalid(field, f"{name} is set by the pool.")


def _check_text(field: str, texts: list[str], longest: int) -> None:
    if sum(map(len, texts)) > longest or len(texts) > longest:
        raise invalid(field, f"This is longer than {longest:,} characters.")
    if any(map(UNSTORABLE.search, texts)):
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
    _check_text("ssh_key", [key], 16 * 1024)
    try:
        load_ssh_public_key(key.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise invalid("ssh_key", "Give your public SSH key: the one line of a .pub file.") from None
    if not key.isprintable():
        raise invalid("ssh_key", "Give one public SSH key, on one line.")
