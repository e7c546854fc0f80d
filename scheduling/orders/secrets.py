"""Stores and deletes a project's secrets and registry credentials."""

import re

from django.db import transaction
from django.utils import timezone

from accounts.audit import Actor, audit_record
from accounts.models import Action, Project, User
from common.errors import Refusal, forbidden, invalid
from common.locking import lock
from common.text import size_of
from scheduling.models import Order, Secret

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
CREDENTIAL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
MAX_VALUE_BYTES = 64 * 1024


def _require_member(actor: Actor, project: Project) -> None:
    if (
        isinstance(actor, User)
        and not Project.objects.for_user(actor, Action.ORDER).filter(pk=project.pk).exists()
    ):
        raise forbidden("Your role in this project does not allow changing its secrets.")


def _require_replaceable(secret: Secret, type: str, replace: bool) -> None:
    what = "a variable" if secret.type == Secret.Type.VARIABLE else "a registry credential"
    if secret.type != type:
        remedy = "Choose another name, or delete that first."
    elif not replace:
        remedy = "Choose another name, or say that it is to be replaced."
    else:
        return
    message = f"{secret.project} has {what} called {secret} already. {remedy}"
    raise Refusal("name_taken", message, field="name", status=409)


@transaction.atomic
def secret_set(
    *,
    actor: Actor,
    project: Project,
    name: str,
    value: str,
    type: str = Secret.Type.VARIABLE,
    server: str = "",
    username: str = "",
    replace: bool = True,
) -> Secret:
    """Creates it, or replaces one of its name and type. Work that is running keeps the old value."""
    _require_member(actor, project)
    if type not in Secret.Type.values:
        raise invalid("type", f"A secret's type is {' or '.join(Secret.Type.values)}.")
    if type == Secret.Type.VARIABLE and not VARIABLE_NAME.fullmatch(name):
        raise invalid("name", "Use letters, digits and underscores, as in an environment variable.")
    if type == Secret.Type.REGISTRY:
        if not CREDENTIAL_NAME.fullmatch(name):
            raise invalid("name", "Use letters, digits, dots, hyphens and underscores.")
        for field, text in (("server", server), ("username", username)):
            if not 0 < len(text) <= 200:
                raise invalid(field, f"A registry credential needs a {field} of at most 200 characters.")
    if not 0 < size_of(value) <= MAX_VALUE_BYTES or "\0" in value:
        raise invalid("value", f"A secret is text of 1 to {MAX_VALUE_BYTES:,} bytes, in UTF-8.")
    lock(f"secrets of project {project.pk}")
    if taken := project.secrets.defer("value").filter(name=name).first():
        _require_replaceable(taken, type, replace)
    values = {
        "value": value,
        "type": type,
        "server": server,
        "username": username,
        "updated_at": timezone.now(),
    }
    secret, created = Secret.objects.update_or_create(project=project, name=name, defaults=values)
    audit_record(actor=actor, action="create" if created else "update", target=secret)
    return secret


@transaction.atomic
def secret_delete(*, actor: Actor, secret: Secret) -> None:
    _require_member(actor, secret.project)
    for order in (
        Order.objects.live().filter(project=secret.project).only("name", "secrets", "registry_credential")
    ):
        if secret.name in (*order.secrets, order.registry_credential):
            raise Refusal("in_use", f"{order} still uses this secret.", status=409)
    audit_record(actor=actor, action="delete", target=secret)
    secret.delete()
