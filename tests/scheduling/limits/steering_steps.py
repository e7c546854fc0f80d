"""The walk's steps that change an order: its time limit, its replicas, its priority and its place."""

from dataclasses import replace

from catalogue.models import Service
from common.errors import Refusal
from common.times import epoch
from scheduling.models import Order
from scheduling.orders.steering import order_change, order_to_front, waiting_pause, waiting_release
from tests.scheduling.limits.model import Claim
from tests.scheduling.limits.shop import HOUR

TIMED = {"time_limit_s__isnull": False, "gpus__gt": 0}


class SteeringSteps:
    def steering_steps(self):
        return [
            *[self.extend] * 4,
            self.shorten,
            self.lengthen,
            self.serve,
            self.scale,
            self.scale,
            self.reorder,
        ]

    def is_steered_back(self, order):
        """Paused, or held back for an order of higher priority."""
        urgent = Order.objects.filter(state="queued", project=order.project, priority__gt=order.priority)
        return order.paused or (order.reason == {"code": "priority"} and urgent.exists())

    def change_order(self, order, **changes):
        return order_change(actor=self.shop.admin, order=order, **changes)

    def can_run_for(self, order, limit_s):
        present = self.claim_of(order.placement)
        longer = replace(present, end=present.start + limit_s, paid=present.start + limit_s)
        others = [self.claim_of(run) for run in self.runs().exclude(order=order)]
        claims = [*self.promises(), *others, longer]
        passed = self.limits.passed(claims, longer.project, present.end, longer.end, longer.user)
        return not (passed or self.limits.suspended or self.limits.overspent(claims))

    def extend(self):
        """If it is refused, what is offered in its place must be the most that fits."""
        if not (order := self.some(state="running", **TIMED)):
            return
        asked_s = order.time_limit_s + self.pick("hours", [1, 2, 6]) * HOUR
        fits = self.can_run_for(order, asked_s)
        if not (refusal := self.refusal_of(order, asked_s)):
            assert fits, "An extension passed a limit."
        elif refusal.code in ("reserved", "passed_others"):  # the model knows limits, and not cards
            assert self.promises() or Order.objects.filter(state="queued").exists()
        else:
            assert not fits, f"It fits, but was refused: {refusal.message}"
            most_s = refusal.details.get("most_time_limit_s", order.time_limit_s)
            assert not self.can_run_for(order, most_s + 1), "More could be had."
            if most_s > order.time_limit_s:
                assert self.can_run_for(order, most_s), "Too much was offered."
                self.change_order(order, time_limit_s=most_s)

    def refusal_of(self, order, limit_s):
        try:
            self.change_order(order, time_limit_s=limit_s)
        except Refusal as refusal:
            return refusal
        return None

    def shorten(self):
        if order := self.some(state="running", **TIMED):
            ran_s = self.now - epoch(order.placement.started_at)
            self.change_order(order, time_limit_s=min(ran_s + HOUR // 2, order.time_limit_s))

    def lengthen(self):
        if order := self.some(state="queued", not_before=None, **TIMED):
            limit_s = order.time_limit_s + self.pick("hours", [1, 6]) * HOUR
            wish = replace(self.wish_of(order, self.now), end=self.now + limit_s, paid=self.now + limit_s)
            self.attempt(self.could_ever_run(wish), self.change_order, order, time_limit_s=limit_s)

    def serve(self):
        Service.objects.filter(slug="serve").update(max_replicas=8)
        project = self.project()
        wish = Claim(project.slug, self.now, self.now + 2 * HOUR, 1, user=self.shop.admin.username)
        self.attempt(
            self.could_ever_run(wish), self.shop.order, "serve", project, gpus=1, time_limit_s=2 * HOUR
        )

    def scale(self):
        """Each extra replica is an order, whose start the walk judges like any other."""
        if service := self.some(state="running", kind="inference", parent=None):
            replicas, wish = self.pick("gpus", [1, 2, 3, 8]), self.wish_of(service, self.now)
            extras = service.children.filter(state__in=("queued", "running")).count()
            if replicas <= service.wanted_replicas and replicas > 1 + extras:
                return
            fits = replicas <= service.wanted_replicas or self.could_ever_run(replace(wish, gpus=replicas))
            self.attempt(fits, self.change_order, service, replicas=replicas)

    def reorder(self):
        """None of these may start anything that a limit holds back."""
        for order in Order.objects.filter(paused=True, state="queued"):
            waiting_release(actor=self.shop.admin, order=order)
        if order := self.some(state="queued"):
            self.change_order(order, priority=self.random.randint(-100, 100))
        if order := self.some(state="queued", parent=None):
            waiting_pause(actor=self.shop.admin, order=order)
        if order := self.some(state="queued", deferred=""):
            order_to_front(actor=self.shop.operator, order=order, reason="A deadline")
