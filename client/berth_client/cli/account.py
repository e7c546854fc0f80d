"""The `berthctl` commands for logging in, raw API calls and shell completion."""

import os
import sys
from typing import IO, Any

import click

from berth_client import Client
from berth_client.cli.options import PAIR, connect, json_option, key_option, project_option
from berth_client.cli.order_options import field_value
from berth_client.cli.output import note, print_json, print_table, say
from berth_client.config import Login, login_path, login_read, login_save, portal_url
from berth_client.text import NOT_TEXT, to_text


def _text(name: str, content: bytes) -> str:
    try:
        return to_text(content)
    except UnicodeError:
        raise click.ClickException(f"{name} {NOT_TEXT}.") from None


@click.command()
@click.argument("url", required=False, envvar="BERTH_URL")
@project_option
def login(url: str | None, project: str | None) -> None:
    """Save a portal's address, a token and a default project.

    It asks for the token, or reads it from standard input.
    """
    if not (url := url or login_read().url):
        raise click.UsageError("Give the portal's address.")
    url = portal_url(url)
    if sys.stdin.isatty():
        token = click.prompt(f"Paste a token from {url}/tokens/", hide_input=True, err=True).strip()
    else:
        token = _text("standard input", sys.stdin.buffer.readline(1000)).strip()
    if not token:
        raise click.ClickException(f"No token was given. Create one at {url}/tokens/, and pipe it in.")
    with Client(url, token) as client:
        user = client.me().username
        if project and all(row["path"] != project for row in client.items("projects/")):
            raise click.ClickException(f"{user} has no project {project}. Write it as ORGANISATION/PROJECT.")
    login_save(Login(url, token, project or ""))
    say(f"Logged in to {url} as {user}.")
    if os.environ.get("BERTH_TOKEN", token) != token:
        note("BERTH_TOKEN is set to another token, which is used until you unset it.")


@click.command()
def logout() -> None:
    """Forget the saved login. The token stays valid until it is revoked."""
    login_path().unlink(missing_ok=True)
    say("Logged out.")


@click.command()
@json_option
def whoami(as_json: bool) -> None:
    """Show the portal, the user and their roles."""
    client = connect()
    me = client.me()
    if as_json:
        return print_json(me.raw | {"url": client.url})
    roles = [f"{row.role} of {row.project or row.organisation}" for row in me.memberships]
    roles += (
        ["operator"] * me.is_operator
        + ["finance"] * me.is_finance
        + ["support"] * me.raw.get("is_support", False)
    )
    return print_table([], [("Portal", client.url), ("User", me.username), ("Roles", ", ".join(roles))])


@click.command()
@click.argument("route")
@click.option(
    "-X",
    "--method",
    type=click.Choice(["GET", "POST", "PUT", "PATCH", "DELETE"], case_sensitive=False),
    help="[default: GET, or POST with a body]",
)
@click.option(
    "-F", "--field", "fields", type=PAIR, multiple=True, help="A field of the body, as JSON or else as text."
)
@click.option(
    "--input", "file", type=click.File("rb"), help="A file with the JSON body, or - for standard input."
)
@click.option("--paginate", is_flag=True, help="Print every page's rows as one list.")
@key_option
def api(
    route: str,
    method: str | None,
    fields: Any,
    file: IO[bytes] | None,
    paginate: bool,
    idempotency_key: str | None,
) -> None:
    """Call any route under /api/v1/, such as pools/."""
    body = {name: field_value(text) for name, text in fields}
    if file:
        given = field_value(_text(file.name, file.read()))
        if not isinstance(given, dict):
            raise click.ClickException(
                f"{file.name} is not a JSON object. Check its quotes, commas and braces."
            )
        body = given | body
    method = method or ("POST" if fields or file else "GET")
    if paginate and method != "GET":
        raise click.UsageError("--paginate is for GET.")
    client = connect()
    if paginate:
        return print_json(list(client.items(route)))
    answer = client.request(method, route, body or None, idempotency_key=idempotency_key)
    return click.echo(answer, nl=False) if isinstance(answer, str) else print_json(answer)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
      eval "$(berthctl completion bash)"
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "berthctl", "_BERTHCTL_COMPLETE", f"{shell}_source")


COMMANDS = (login, logout, whoami, api, completion)
