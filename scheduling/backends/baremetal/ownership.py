"""Which portal a host obeys, which of its work this one can prove to be its own, and how it differs from the rows."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.core.signing import BadSignature, Signer
from django.utils import timezone

from accounts.models import Installation
from accounts.standby import on_standby
from catalogue.models import Kind
from scheduling.backends.baremetal import protocol
from scheduling.backends.baremetal.availability import SILENT
from scheduling.backends.baremetal.leases import is_unproven
from scheduling.backends.interface import Holdings, UnknownWork
from scheduling.models import Agent, Machine, Placement, Pool
from scheduling.standby import standby_if_replaced


def _signer() -> Signer:
    """Signed, so that no host can put the portal on standby with a term of its own making."""
    return Signer(salt="berth.term")


def control_prove(installation: Installation, agent: Agent, report: protocol.Report) -> dict[str, Any]:
    """What an answer carries to that end. A refusal leaves the host as it is, and keeps its news for later."""
    term = 0
    with suppress(BadSignature):
        term = int(_signer().unsign(report.seal))
    if installation.standby or standby_if_replaced(installation, term):
        heard = {"reported_work": [status.key for status in report.work], "seen_at": timezone.now()}
        Agent.objects.filter(pk=agent.pk).exclude(seen_at=None).update(**heard)
        raise on_standby()
    return {"term": installation.term, "seal": _signer().sign(str(installation.term))}


def _placement_of(key: str) -> int:
    return int(parts[1]) if (parts := protocol.KEY.fullmatch(key)) else 0


def unknown_among(node_id: int, keys: Collection[str]) -> list[str]:
    """Those of a host's containers that no run of this portal's, live or not, has put there."""
    if not keys:
        return []
    runs = Placement.objects.filter(pk__in=set(map(_placement_of, keys))).only("assignments")
    own = {run.pk for run in runs if node_id in run.node_ids}
    return [key for key in keys if _placement_of(key) not in own]


def host_holdings(pool: Pool, now: datetime) -> Holdings:
    """From the agents' last reports."""
    holdings, present = Holdings(), dict[int, set[int]]()
    for agent in Agent.objects.filter(node__pool=pool, revoked_at=None).select_related("node"):
        if agent.seen_at is None or now - agent.seen_at > SILENT or _is_from_backup(agent.seen_at):
            holdings.unchecked.append(f"Host {agent.node.name} has not reported to this portal.")
            continue
        present[agent.node_id] = set(map(_placement_of, agent.reported_work))
        owner = agent.inventory.get("owner") or agent.node_id
        holdings.unknown += [
            UnknownWork(f"Container {key} on {agent.node.name}", f"podman rm -f berth-{owner}-{key}")
            for key in unknown_among(agent.node_id, agent.reported_work)
        ]
    for machine in Machine.objects.filter(node__pool=pool).select_related("node"):
        if is_unproven(machine):
            holdings.unchecked.append(
                f"Machine {machine.node.name} was {machine.state}, and may have another tenant by now."
                " It is switched off and erased only when an operator presses Clean."
            )
    runs = pool.placements.live().exclude(started_at=None).only("assignments")
    holdings.gone += [
        run.pk
        for run in runs.exclude(order__kind__in=(Kind.VOLUME, Kind.MACHINE))
        if all(node in present and run.pk not in present[node] for node in run.node_ids)
    ]
    return holdings


def _is_from_backup(seen_at: datetime) -> bool:
    installation = Installation.current()
    return bool(installation.standby and installation.standby_since and seen_at < installation.standby_since)
