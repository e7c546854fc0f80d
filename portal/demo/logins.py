"""The demo's password is made at random, and kept beside the database so that each start can print it."""

import json
import secrets
from pathlib import Path

from django.conf import settings
from django.contrib.auth.hashers import make_password

from accounts.models import User

ROLES = {
    "vision-dev": "orders GPUs for research/vision",
    "language-dev": "admin of research/language, which has a commitment",
    "perception-head": "admin of the department over research/vision and research/robotics",
    "research-admin": "admin of all of research",
    "search-dev": "runs inference for products/search",
    "products-admin": "admin of all of products",
    "imaging-dev": "works in the clinic, whose data stays in the EU",
    "clinic-admin": "admin of all of the clinic",
    "finance": "closes the books and downloads the chargeback",
    "support": "reads every tenant, and views the portal as a user",
    "operator": "runs the estate",
}


def _file() -> Path:
    return Path(settings.BERTH_HOME) / "demo-password.json"


def password_create(users: list[str]) -> None:
    password = secrets.token_hex(8)
    stored = make_password(password)
    _file().touch(mode=0o600)
    _file().write_text(json.dumps({"password": password, "hash": stored}))
    User.objects.filter(username__in=users).update(password=stored)


def logins() -> list[tuple[str, str, str]]:
    """User, password and role, of those who still have the demo's password."""
    try:
        kept = json.loads(_file().read_text())
    except (OSError, ValueError):
        return []
    names = User.objects.filter(password=kept["hash"], is_active=True).values_list("username", flat=True)
    return [(name, kept["password"], role) for name, role in ROLES.items() if name in names]
