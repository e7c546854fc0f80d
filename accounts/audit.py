"""The audit trail. Services call it in the transaction that makes the change."""

from typing import Any

from django.db import models

from accounts.encryption import EncryptedTextField
from accounts.models import AuditEvent, Organisation, Project, Tenant, User
from accounts.staleness import require_fresh

Actor = User | str  # a person, or the name of a command or of Berth itself
SYSTEM = "berth"
# Environment variables are not secrets, but people put secrets in them.
UNRECORDED = {"password", "digest", "env"} | {"ancestry", "moved_s"}  # the last two follow from `parent`


def audit_state(row: models.Model) -> dict[str, Any]:
    """A row's values, without its credentials."""
    return {
        field.name: field.value_from_object(row)
        for field in row._meta.concrete_fields
        if field.name not in UNRECORDED and not isinstance(field, EncryptedTextField | models.BinaryField)
    }


def audit_record(
    *,
    actor: Actor,
    action: str,
    target: models.Model,
    before: dict[str, Any] | None = None,
    details: dict[str, Any] | None = None,
    tenant: Tenant | None = None,
) -> AuditEvent:
    """Pass `before=audit_state(target)` from before a change, or `details` of what changes no row.

    It goes in the trail of the target's own tenant, or else of `tenant`.
    """
    owner = tenant or target
    project = owner if isinstance(owner, Project) else getattr(owner, "project", None)
    organisation = owner.pk if isinstance(owner, Organisation) else getattr(owner, "organisation_id", None)
    state = audit_state(target) if details is None else details
    event = AuditEvent(
        actor=str(actor),
        action=action,
        object_type=str(target._meta.verbose_name),
        object_id=str(target.pk),
        object_name=str(target)[:300],
        organisation_id=project.organisation_id if project else organisation,
        project=project,
        before=state if action == "delete" else {} if details else before,
        after=None if action == "delete" else state,
    )
    require_fresh(event)
    event.save()
    return event


def delete_audited(row: models.Model, actor: Actor) -> None:
    audit_record(actor=actor, action="delete", target=row)
    row.delete()
