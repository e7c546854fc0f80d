"""Applies the ways to a pool's metrics and to a node's controller. Their secrets come from files of their own."""

from typing import Any

from accounts.audit import audit_record
from portal.estate import schema
from portal.estate.changes import Application, require
from portal.estate.document import read_file, to_text
from portal.estate.problems import Place, refused
from scheduling.models import BackendName, Node, Pool
from scheduling.models.hosts import Machine
from scheduling.models.telemetry import TelemetrySource


def telemetry_apply(run: Application, place: Place, entry: schema.Telemetry, pool: Pool) -> None:
    if pool.backend != BackendName.KUBERNETES:
        raise refused(place, "Only a Kubernetes pool has this key.")
    source = TelemetrySource.objects.filter(pool=pool).first() or TelemetrySource(pool=pool)
    _save(run, place, entry, source, entry.plain(), secret="token")


def redfish_apply(run: Application, place: Place, entry: schema.Redfish, node: Node) -> None:
    if node.pool.backend != BackendName.BAREMETAL:
        raise refused(place, "Only a bare-metal node has this key.")
    machine, values = Machine.objects.filter(node=node).first() or Machine(node=node), entry.plain()
    if not machine.pk:
        require(entry, place, "url", "username", "password_file")
    if entry.gives("url"):
        values["redfish_url"] = entry.url.replace("{name}", node.name)
    _save(run, place, entry, machine, values, secret="password")


def _save(
    run: Application,
    place: Place,
    entry: Any,
    row: Machine | TelemetrySource,
    values: dict[str, Any],
    secret: str,
) -> None:
    key, stored = f"{secret}_file", getattr(row, secret)
    if entry.gives(key):
        values[secret] = _secret(run, (*place, key), getattr(entry, key), stored)
    run.save(place, row, values)
    wanted = getattr(row, secret)
    if wanted != stored:  # an audited save looks only at what it may record
        row.save(update_fields=[secret])
        if stored and wanted:
            audit_record(actor=run.actor, action="replace credentials", target=row)
            run.record("update", row, {key: (schema.WITHHELD, "replaced")})
        elif not stored and wanted != schema.WITHHELD:
            audit_record(actor=run.actor, action="set credentials", target=row)
    if wanted == schema.WITHHELD:
        run.notes.append(f"{row} still needs its {key}.")


def _secret(run: Application, place: Place, name: str | None, stored: str) -> str:
    if name is None:
        return ""
    if name == schema.WITHHELD:
        return stored or schema.WITHHELD
    secret = to_text(read_file(run.path(place, name), place)).strip("\r\n")
    if not secret or not secret.isprintable():
        raise refused(place, f"{name} must hold one line of text.")
    return secret
