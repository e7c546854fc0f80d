"""Plays customers, the worker and the pools on a shifted clock, so that history comes from the real services."""

import heapq
import random
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from typing import Any

from django.utils import timezone

from accounts.models import Membership, User
from portal.demo.clock import Clock
from scheduling.cycle.run import cycle_run
from scheduling.models import Order, Placement
from scheduling.orders.evidence import Cause, Ending, Observation
from scheduling.orders.observing import observation_record
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import order_submit

START_UP = timedelta(seconds=20)


class Stage:
    def __init__(self, until: datetime) -> None:
        self.until = until
        self.random = random.Random(1)
        members = Membership.objects.exclude(project=None).select_related("user", "project__organisation")
        self.users: dict[str, User] = {str(member.project): member.user for member in members}
        self._events: list[tuple[datetime, int, Callable[[], object]]] = []
        self._numbers = count()
        self._endings: dict[int, tuple[timedelta, int]] = {}

    def at(self, moment: datetime, action: Callable[[], object]) -> None:
        heapq.heappush(self._events, (moment, next(self._numbers), action))

    def play(self) -> None:
        while self._events and self._events[0][0] <= self.until:
            moment, _, action = heapq.heappop(self._events)
            Clock.moment = max(moment, Clock.moment)
            action()
        Clock.moment = self.until

    def order(
        self, project: str, service: str, *, hours: float = 0, exit_code: int = 0, **fields: Any
    ) -> Order:
        """With `hours`, its work exits by itself after that long."""
        request = OrderRequest(service=service, project=project, **fields)
        order = order_submit(user=self.users[project], request=request)
        if hours:
            self._endings[order.pk] = timedelta(seconds=round(hours * 3600)), exit_code
        return order

    def schedule(self) -> None:
        """One cycle, and the pools' answers to it."""
        cycle_run()
        Clock.moment += START_UP
        now = timezone.now()
        for run in Placement.objects.live().exclude(started_at__isnull=False, stop_requested_at=None):
            if run.must_stop:
                observation_record(Observation(run.pk, ending=Ending(now), gone=True))
                continue
            observation_record(Observation(run.pk, started_at=now))
            if run.order_id in self._endings:
                length, exit_code = self._endings[run.order_id]
                self.at(now + length, partial(self._exit, run.pk, exit_code))

    def _exit(self, run: int, exit_code: int) -> None:
        ending = Ending(timezone.now(), Cause.EXIT if exit_code else None, exit_code)
        observation_record(Observation(run, ending=ending, gone=True))
        if Order.objects.in_queue().exists():
            self.schedule()
