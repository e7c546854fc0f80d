"""The saved login, and the environment variables that override it."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlsplit

from berth_client.errors import BerthError


@dataclass(frozen=True)
class Login:
    url: str = ""
    token: str = field(default="", repr=False)
    project: str = ""
    view_as: str = ""

    @property
    def headers(self) -> dict[str, str]:
        viewing = {"Berth-View-As": quote(self.view_as, errors="replace")} if self.view_as else {}
        return {"Authorization": f"Bearer {self.token}", **viewing}


def login_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "berth" / "login.json"


def portal_url(text: str) -> str:
    """The portal's root, also from the address of its API."""
    url = text.strip().rstrip("/").removesuffix("/api/v1")
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = not (parts.query or parts.fragment or parts.username) and url.isprintable() and " " not in url
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            return url
    raise BerthError(
        "bad_url", f"{text!r} is not a portal's address. Write it as https://HOST or http://HOST:PORT."
    )


def login_resolve(
    url: str | None, token: str | None, project: str | None, view_as: str | None = None
) -> Login:
    """Arguments, then the environment, then the saved login, whose token goes to no other portal than its own."""
    url, token = url or os.environ.get("BERTH_URL"), token or os.environ.get("BERTH_TOKEN")
    try:
        saved = login_read()
    except BerthError:
        if not (url and token):
            raise
        saved = Login()
    if not (url or saved.url):
        raise BerthError(
            "not_logged_in", "No portal is set. Run `berthctl login URL`, or set BERTH_URL and BERTH_TOKEN."
        )
    url = portal_url(url or saved.url)
    saved = saved if saved.url == url else Login()
    token = (token or saved.token).strip()
    if not token:
        raise BerthError(
            "not_logged_in", f"There is no token for {url}. Run `berthctl login {url}`, or set BERTH_TOKEN."
        )
    if not (token.isascii() and token.isprintable()):
        raise BerthError(
            "invalid_token", f"The token has characters that no token has. Copy it again from {url}/tokens/."
        )
    return Login(url, token, project or os.environ.get("BERTH_PROJECT") or saved.project, view_as or "")


def login_read() -> Login:
    try:
        saved = json.loads(login_path().read_bytes())
        return Login(str(saved["url"]), str(saved["token"]), str(saved.get("project") or ""))
    except FileNotFoundError:
        return Login()
    except (OSError, ValueError, KeyError, TypeError):
        raise BerthError(
            "bad_login", f"{login_path()} cannot be read. Run `berthctl login URL` again."
        ) from None


def login_save(login: Login) -> None:
    path = login_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        json.dump({"url": login.url, "token": login.token, "project": login.project}, file)
    draft.replace(path)
