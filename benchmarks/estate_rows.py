"""Writes the projects, work and reservations of `benchmarks.estate` in bulk.

It runs in a portal's `berth shell`, which may be the last release's. So it imports only what that has too.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from accounts.models import Membership, Organisation, Project, User, Webhook
from billing.accrual import metering_catch_up
from billing.models import Budget, Meter
from catalogue.models import Service
from catalogue.money import MILLION
from scheduling.models import Allocation, Device, Node, Order, OrderEvent, Placement, Quota, State
from scheduling.models.reservations import HeldDevice, Reservation
from scheduling.orders.charging import charges_begin, charges_end

WHOLE, HOUR = 1000, timedelta(hours=1)
PROJECTS_EACH = 10
MAX_REAL_HISTORY = 1000  # the rest are copies of these
LAYOUTS = ((8,), (8,), (4, 4), (4, 2, 2), (4, 2, 1, 1))  # the GPUs of a full node's runs
ASSIGNMENTS = "assignments" if hasattr(Placement, "assignments") else "seats"  # the latter in the release
Run = tuple[Order, Node, range, datetime]  # with its cards and its start


@dataclass
class Rows:
    nodes: int
    projects: int
    holds: int
    waiting: int
    history: int
    busy: float
    quota: int
    limits: bool
    url: str
    secret: str

    def write(self) -> None:
        self.now, self.chance = timezone.now().replace(microsecond=0), random.Random(1)
        self.services = {service.slug: service for service in Service.objects.all()}
        nodes = list(Node.objects.select_related("pool__site", "gpu_model").order_by("pk"))
        self.devices: dict[int, list[int]] = defaultdict(list)
        for node, device in Device.objects.order_by("index").values_list("node", "pk"):
            self.devices[node].append(device)
        self.chance.shuffle(nodes)
        # Open-ended work never has a reserved card, so the two get different halves of the nodes.
        reservable, others = nodes[::2], nodes[1::2]
        with transaction.atomic():
            self.teams = self._teams()
            self._finished(nodes)
            self._running(reservable, open_ended=0)
            self._running(others, open_ended=0.2)
            self._waiting(nodes)
            if self.limits:
                self._limits()
                self._reservations(reservable)
        metering_catch_up()

    def _teams(self) -> list[tuple[Project, User]]:
        projects = Project.objects.bulk_create(
            Project(organisation=owner, slug=f"team-{number}", cost_centre=f"CC-{owner.pk}")
            for owner in Organisation.objects.filter(slug__startswith="org-").order_by("pk")
            for number in range(PROJECTS_EACH)
        )
        users = User.objects.bulk_create(User(username=team.path.replace("/", "-")) for team in projects)
        teams = list(zip(projects, users, strict=True))
        Membership.objects.bulk_create(
            Membership(user=user, organisation=team.organisation, project=team, role="member")
            for team, user in teams
        )
        return teams

    def _limits(self) -> None:
        owners = [{"organisation": team.organisation, "project": team} for team, _ in self.teams]
        Quota.objects.bulk_create(Quota(gpus=self.quota * WHOLE, **owner) for owner in owners)
        Budget.objects.bulk_create(
            Budget(slug=owner["project"].slug, limit=10_000_000 * MILLION, hard=True, **owner)
            for owner in owners
        )
        hook = {
            "url": self.url,
            "host": "127.0.0.1",
            "secret": self.secret,
            "events": ["order", "reservation"],
        }
        Webhook.objects.bulk_create(
            Webhook(organisation=team.organisation, name="Events", **hook)
            for team, _ in self.teams[::PROJECTS_EACH]
        )

    def _order(self, gpus: int, node: Node, at: datetime, service: str = "job", **fields: Any) -> Order:
        (team, user), offered = self.chance.choice(self.teams), self.services[service]
        limit_s = self.chance.choice((4, 8, 12, 24)) * 3600 if service == "job" else None
        size = {"gpus": gpus * WHOLE, "cpus": gpus * 8 * WHOLE, "memory_mib": gpus * 64 * 1024}
        return Order(
            project=team,
            created_by=user,
            service=offered,
            kind=offered.kind,
            image=offered.image,
            name=f"run-{self.chance.randrange(10**6)}",
            created_at=at,
            queued_at=at,
            **{"gpu_model": node.gpu_model, "time_limit_s": limit_s, **size, **fields},
        )

    def _finished(self, nodes: Sequence[Node]) -> None:
        """Over the last 20 days."""
        runs = []
        for node in self.chance.choices(nodes, k=min(self.history, MAX_REAL_HISTORY)):
            began, gpus = self.now - self.chance.randint(4, 480) * HOUR, self.chance.choice((1, 2, 4))
            times = {"started_at": began, "ended_at": began + 2 * HOUR}
            order = self._order(gpus, node, began, state=State.SUCCEEDED, exit_code=0, **times)
            runs.append((order, node, range(gpus), began))
        charges_end(self._place(runs))

    def _running(self, nodes: Sequence[Node], open_ended: float) -> None:
        """On all but the last of these nodes. Each began in the last half hour, so none is due for another."""
        runs = []
        for node in nodes[: round(len(nodes) * self.busy)]:
            first = 0
            for gpus in self.chance.choice(LAYOUTS):
                began = self.now - timedelta(seconds=self.chance.randint(60, 1800))
                service = "serve" if self.chance.random() < open_ended else "job"
                order = self._order(gpus, node, began, service, state=State.RUNNING, started_at=began)
                runs.append((order, node, range(first, first := first + gpus), began))
        Allocation.objects.bulk_create(
            Allocation(placement=placement, device_id=self.devices[node.pk][card], share=WHOLE)
            for placement, (_, node, cards, _) in zip(self._place(runs), runs, strict=True)
            for card in cards
        )

    def _place(self, runs: Sequence[Run]) -> list[Placement]:
        orders = self._save([order for order, *_ in runs])
        placements = Placement.objects.bulk_create(
            Placement(
                order=order,
                pool=node.pool,
                gpu_model=node.gpu_model,
                plan=order.plan,
                **{ASSIGNMENTS: [_assignment(node, cards)]},
                placed_at=began,
                started_at=began,
                due_at=began + timedelta(seconds=order.time_limit_s or 3600),
                ended_at=order.ended_at,
                released_at=order.ended_at,
                outcome=order.state if order.ended_at else "",
            )
            for order, node, cards, began in runs
        )
        own = Subquery(Placement.objects.filter(order=OuterRef("pk")).values("pk"))
        Order.objects.filter(pk__in=[order.pk for order in orders]).update(placement=own)
        charges_begin(placements)
        return placements

    def _save(self, orders: list[Order]) -> list[Order]:
        Order.objects.bulk_create(orders)
        OrderEvent.objects.bulk_create(
            OrderEvent(order=order, to_state=order.state, actor="benchmark", at=order.created_at)
            for order in orders
        )
        return orders

    def _waiting(self, nodes: Sequence[Node]) -> None:
        """One in four takes any model, and some are gangs."""
        orders = []
        for node in self.chance.choices(nodes, k=self.waiting):
            gpus, since = self.chance.choice((1, 1, 2, 4, 8)), self.now - self.chance.random() * HOUR
            replicas = self.chance.choice((1, 1, 2, 4)) if gpus == 8 else 1
            model = node.gpu_model if self.chance.random() < 0.75 else None
            orders.append(self._order(gpus, node, since, replicas=replicas, gpu_model=model))
        self._save(sorted(orders, key=lambda order: order.created_at))

    def _reservations(self, nodes: Sequence[Node]) -> None:
        """Those under way have nodes without work, as far as there are any."""
        under_way = nodes[round(len(nodes) * self.busy) :][: self.holds // 20]
        starts = [(node, self.now - HOUR) for node in under_way]
        turns = -(-self.holds // len(nodes))
        for number in range(self.holds - len(under_way)):
            hours = 48 + (number // len(nodes) + self.chance.random() / 2) * 28 * 24 / turns
            starts.append((nodes[number % len(nodes)], self.now + round(hours) * HOUR))
        length = min(4, 28 * 12 // max(turns, 1)) * HOUR
        rows = Reservation.objects.bulk_create(
            self._reservation(node, at, at + length) for node, at in starts
        )
        HeldDevice.objects.bulk_create(
            HeldDevice(reservation=row, device_id=device, starts_at=row.starts_at, ends_at=row.ends_at)
            for row, (node, _) in zip(rows, starts, strict=True)
            for device in self.devices[node.pk]
        )
        Meter.objects.bulk_create(map(_meter, rows))

    def _reservation(self, node: Node, start: datetime, end: datetime) -> Reservation:
        team, user = self.chance.choice(self.teams)
        return Reservation(
            project=team,
            created_by=user,
            site=node.pool.site,
            pool=node.pool,
            gpu_model_id=node.gpu_model_id,
            gpus=8,
            starts_at=start,
            ends_at=end,
            free_until=start - 24 * HOUR,
            **({"state": "active", "first_used_at": start} if start < self.now else {}),
        )


def _assignment(node: Node, cards: range) -> dict[str, Any]:
    return {"node_id": node.pk, "node": node.name, "devices": [*cards], "share": WHOLE, "mig_start": None}


def _meter(row: Reservation) -> Meter:
    start_s = int(row.starts_at.timestamp())
    return Meter(
        kind=Meter.Kind.HOLD,
        reservation_id=row.pk,
        organisation_id=row.project.organisation_id,
        project=row.project,
        site_id=row.site_id,
        gpu_model_id=row.gpu_model_id,
        plan="on-demand",
        gpus=row.gpus * WHOLE,
        start_s=start_s,
        through_s=start_s,
        end_s=int(row.ends_at.timestamp()),
    )
