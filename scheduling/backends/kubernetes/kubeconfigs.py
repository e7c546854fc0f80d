"""Makes a kubeconfig whole and small enough to store: one context, and no reference to another file."""

import base64
import shutil
from pathlib import Path
from typing import Any

import yaml

from common.errors import Refusal, invalid
from common.text import size_of, to_text

MAX_BYTES = 1024 * 1024
NO_CREDENTIALS = "apiVersion: v1\nkind: Config\n"
ENCODED_FILES = ("certificate-authority", "client-certificate", "client-key")


def _unusable(cause: str) -> Refusal:
    return invalid("kubeconfig", cause)


def kubeconfig_inline(text: str, *, context: str = "", folder: Path | None = None) -> str:
    """Its files are relative to `folder`. With no folder it came over the web, so it may use nothing on this host."""
    if size_of(text) > MAX_BYTES:
        raise _unusable("This is larger than 1 MiB, so it is not a kubeconfig.")
    try:
        config = yaml.safe_load(text.replace("\xa0", " "))  # as in text copied from a web page
        name = context or config.get("current-context")
        if not name:
            raise _unusable("The kubeconfig has no current-context. Name one under the pool's options.")
        chosen = _named(config, "context", name)
        cluster, user = _named(config, "cluster", chosen["cluster"]), _named(config, "user", chosen["user"])
        if not cluster["server"].startswith(("https://", "http://")):
            raise _unusable("The kubeconfig's server is not a URL.")
        for part in (cluster, user):
            _inline_files(part, folder)
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}" if error.problem_mark else "it"
        hint = "Look for a tab, a Markdown fence or a line that is broken in two."
        raise _unusable(f"This is not a kubeconfig: {where} is not valid YAML. {hint}") from None
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError, RecursionError):
        # The error's own words would quote the file, which holds credentials.
        raise _unusable("This is not a kubeconfig with a context, a cluster and a user.") from None
    if folder is None and user.keys() & {"exec", "auth-provider"}:
        raise _unusable("A kubeconfig that runs a program can be given only with `berth apply`.")
    if folder and "exec" in user:
        user["exec"] = _with_installed_plugin(user["exec"], folder)
    return yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": chosen}],
            "clusters": [{"name": chosen["cluster"], "cluster": cluster}],
            "users": [{"name": chosen["user"], "user": user}],
        }
    )


def kubeconfig_of(name: str, cluster: dict[str, Any], token: str, **context: str) -> str:
    return yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
        }
    )


def _with_installed_plugin(plugin: Any, folder: Path) -> dict[str, Any]:
    """As for kubectl, a relative path starts at the kubeconfig's folder."""
    command = plugin.get("command") if isinstance(plugin, dict) else None
    if not isinstance(command, str):
        raise _unusable("Its exec plugin has no command.")
    if "/" in command:
        command = str((folder / command).absolute())
    if not shutil.which(command):
        raise _unusable(f"It gets its credentials from the plugin {command}, which is not installed here.")
    return {**plugin, "command": command}


def _named(config: dict[str, Any], kind: str, name: str) -> dict[str, Any]:
    for entry in config[f"{kind}s"]:
        if entry["name"] == name:
            return dict(entry[kind])
    raise _unusable(f"The kubeconfig has no {kind} with the name that is asked for.")


def _inline_files(part: dict[str, Any], folder: Path | None) -> None:
    for key in ENCODED_FILES:
        if (name := part.pop(key, None)) and f"{key}-data" not in part:
            part[f"{key}-data"] = base64.b64encode(_read(key, name, folder)).decode()
    if (name := part.pop("tokenFile", None)) and "token" not in part:
        part["token"] = to_text(_read("tokenFile", name, folder)).strip()


def _read(key: str, name: str, folder: Path | None) -> bytes:
    if folder is None:
        raise _unusable(f"Its {key} is a file. Paste the output of `kubectl config view --flatten --minify`.")
    try:
        with (folder / name).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise _unusable(f"Its {key}, {name}, cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise _unusable(f"Its {key}, {name}, is larger than 1 MiB.")
    return content
