"""Reads as little of the estate as decides a reservation: one period's promises at its sites, and its own quotas."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from django.db.models import Q

from accounts.models import Project
from common.times import epoch, moment_of
from common.units import WHOLE
from scheduling import engine
from scheduling.engine.limits import Span
from scheduling.engine.snapshot import FOREVER
from scheduling.inventory.calendar import engine_reservations
from scheduling.inventory.snapshot import (
    Inventory,
    engine_commitments,
    engine_policy,
    engine_quotas,
    engine_running,
    hardware_snapshot,
    without_abandoned,
)
from scheduling.models import Policy, Reservation
from scheduling.reservations.terms import Terms


class CalendarView:
    def __init__(self, now: datetime, policy: Policy) -> None:
        self._now, inventory = now, Inventory(now)
        hardware = hardware_snapshot(inventory, without_abandoned(inventory.fleet.nodes), None)
        self.estate = replace(
            hardware, commitments=engine_commitments(inventory), policy=engine_policy(policy)
        )
        self._noted: dict[int, engine.Reservation] = {}
        self._last_read: tuple[Q, list[engine.Reservation]] = Q(), []
        self._limits: dict[int, engine.Snapshot] = {}

    def note(self, reservation: engine.Reservation) -> None:
        """It counts from now on, in place of its row."""
        self._noted[reservation.id] = reservation

    def during(self, terms: Terms, start: int, end: int, changing: Reservation | None) -> engine.Snapshot:
        """For windows inside that period."""
        which = Q(starts_at__lt=moment_of(end), ends_at__gt=moment_of(start))
        which &= Q(site__in=_sites(terms)) | Q(project__organisation=terms.project.organisation_id)
        return self._snapshot(terms, which | Q(pk=changing.pk) if changing else which, start)

    def of_organisation(
        self, terms: Terms, wish: engine.CardsRequest, end: int
    ) -> tuple[engine.Snapshot, dict[int, list[Span]]]:
        """With only the organisation's own reservations; and everyone's by pool, without their cards."""
        period = Q(starts_at__lt=moment_of(end), ends_at__gt=moment_of(wish.starts_at))
        # One that is being repaired may have fewer cards than GPUs.
        whole = Reservation.objects.holding().filter(period, site__in=_sites(terms), repair_at=None)
        rows = whole.exclude(pk=wish.replaces or 0).order_by()
        held = defaultdict(list)
        for pool, start, until, gpus in rows.values_list("pool", "starts_at", "ends_at", "gpus"):
            held[pool].append(Span(epoch(start), epoch(until), gpus * WHOLE))
        # What draws on a commitment leaves less of it to keep free.
        own = period & (Q(project__organisation=wish.organisation) | Q(commitment__isnull=False))
        return self._snapshot(terms, own, wish.starts_at), held

    def _snapshot(self, terms: Terms, which: Q, start: int) -> engine.Snapshot:
        if self._last_read[0] != which:
            self._last_read = which, engine_reservations(self._now, which)
        (present, running), estate = self._present, self._with_quotas(terms.project)
        rows = {row.id: row for row in (*present, *self._last_read[1], *self._noted.values())}
        sites, own = _sites(terms), terms.project.organisation_id
        pools = {pool.id for pool in estate.pools if pool.site in sites}
        nodes = {node.id for node in estate.nodes if node.pool in pools}
        commitments = [row for row in estate.commitments if row.site in sites or row.organisation == own]
        # Which cards stand for a commitment today depends on work that is long gone by then, too.
        since = 0 if commitments else start - estate.policy.notice_s
        running = [
            work
            for work in running
            if (work.organisation == own or any(each.node in nodes for each in work.assignments))
            and (work.reservation or (work.ends_at or FOREVER) > since)
        ]
        return replace(estate, reservations=list(rows.values()), commitments=commitments, running=running)

    @cached_property
    def _present(self) -> tuple[list[engine.Reservation], list[engine.Running]]:
        under_way = engine_reservations(self._now, Q(starts_at__lte=self._now))
        return under_way, engine_running(self._now, replace(self.estate, reservations=under_way))

    def _with_quotas(self, project: Project) -> engine.Snapshot:
        if project.pk not in self._limits:
            nested = Project.objects.filter(organisation=project.organisation_id, parent__isnull=False)
            self._limits[project.pk] = replace(
                self.estate,
                projects=[
                    engine.Project(pk, project.organisation_id, parent=parent)
                    for pk, parent in nested.values_list("pk", "parent")
                ],
                quotas=engine_quotas(elastic=True, above=project),
            )
        return self._limits[project.pk]


def _sites(terms: Terms) -> list[int]:
    return sorted({place.site.pk for place in terms.places})
