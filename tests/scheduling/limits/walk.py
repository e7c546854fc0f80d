"""A tenant takes seeded, random steps over a month's end, and an independent model judges every answer."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from billing.contracts import top_up_save
from billing.models import TopUp
from billing.verify import mismatches
from catalogue.money import MILLION
from common.errors import Refusal
from common.times import epoch, moment_of
from common.units import WHOLE
from scheduling.limits.quota_changes import quota_save
from scheduling.models import Order, Placement, Quota
from scheduling.orders.actions import order_cancel, order_pause, order_resume
from scheduling.reservations.changing import reservation_cancel, reservation_change
from scheduling.reservations.suspending import suspension_set
from tests.builders import settle
from tests.scheduling.limits.deferred_steps import DeferredSteps
from tests.scheduling.limits.model import NEVER, Claim, Limits, peak, spent
from tests.scheduling.limits.shop import HOUR, Shop
from tests.scheduling.limits.steering_steps import SteeringSteps
from tests.scheduling.limits.tree_steps import TreeSteps

MONTH_END = datetime(2027, 4, 1, tzinfo=UTC)
STEPS = 84


class Walk(SteeringSteps, TreeSteps, DeferredSteps):
    """The pool is larger than any quota, so only limits decide."""

    def __init__(self, clock, seed, budgets=None):
        super().__init__()
        clock.move_to(MONTH_END - timedelta(hours=5), tick=False)
        self.random, self.shop = random.Random(seed), Shop(clock, nodes=3)
        self.fixed = {}
        shop, (money, hours, *granted) = (
            self.shop,
            budgets or self.random.choice([(500, 9), (900, 14), (9000, 200)]),
        )
        self.limits = Limits({None: 6, "lab": 4}, 10, {None: money}, {"lab": hours}, epoch(MONTH_END))
        self.quotas = {
            None: Quota.objects.create(organisation=shop.acme, gpus=6 * WHOLE, cpus=10),
            "lab": Quota.objects.create(organisation=shop.acme, project=shop.lab, gpus=4 * WHOLE),
        }
        shop.budget(money)
        shop.budget(hours, shop.lab, unit="gpu-hours")
        self.plant_tree(money * 3 // 4)
        # It begins within a lease, and outlasts the month.
        start, end = self.now + 2 * HOUR + 600, self.limits.month_end + 3 * HOUR
        self.term = ("web", start, end)
        self.limits.terms[self.term] = grant = self.random.choice(
            granted or ([9001] if budgets else [181, 433])
        )
        term = {"window": "term", "starts_at": moment_of(start), "ends_at": moment_of(end)}
        self.grant = shop.budget(grant, shop.web, **term)
        self.booked, self.committed, self.seen, self.ended = {}, [], set(), set()

    @property
    def now(self):
        return epoch(timezone.now())

    def claims(self):
        """The promises that the walk was given, and the runs that it has seen."""
        return [*self.booked.values(), *self.committed, *map(self.claim_of, self.runs())]

    def runs(self):
        return Placement.objects.select_related("order__project")

    def claim_of(self, run):
        claim, paid = self.wish_of(run.order, epoch(run.started_at)), epoch(run.ended_at or run.due_at)
        end = paid if run.ended_at else epoch(run.yields_at) if run.yields_at else claim.end
        return replace(claim, end=end, paid=paid)

    def wish_of(self, order, start):
        end = start + order.time_limit_s if order.time_limit_s else NEVER
        sizes = {"gpus": order.gpus // WHOLE} if order.gpus else {"cpus": order.cpus // WHOLE}
        sizes["user"] = order.created_by.username
        return Claim(
            order.project.slug, start, end, paid=start + (order.time_limit_s or HOUR), is_run=True, **sizes
        )

    def promises(self):
        return [*self.booked.values(), *self.committed]

    def attempt(self, fits, step, *args, **fields):
        """What the step made, or None if it was rightly refused."""
        try:
            made = step(*args, **fields)
        except Refusal as refusal:
            if fits:
                raise AssertionError("It fits, but was refused.") from refusal
            return None
        assert fits, f"{step.__name__} passed a limit."
        return made

    def could_ever_run(self, wish):
        """Placed work may end early, so only what it has cost so far counts."""
        so_far = [replace(one, paid=min(one.paid, self.now)) if one.is_run else one for one in self.claims()]
        within = wish.gpus <= min(self.limits.above(wish.project, wish.user).values())
        return within and not self.limits.suspended and not self.limits.overspent([*so_far, wish])

    def some(self, **filters):
        orders = list(Order.objects.filter(**filters).order_by("pk"))
        return self.random.choice(orders) if orders else None

    def pick(self, name, choices):
        return self.fixed[name] if name in self.fixed else self.random.choice(choices)

    def project(self):
        return getattr(self.shop, self.pick("project", ["web", "lab"]))

    def order(self):
        project, gpus = self.project(), self.pick("gpus", [1, 1, 1, 2, 2, 4, 4, 8])
        seconds = self.pick("seconds", [None, HOUR, 3 * HOUR])
        wish = Claim(
            project.slug, self.now, self.now + (seconds or HOUR), gpus, user=self.shop.admin.username
        )
        service = "job" if seconds else "box"
        self.attempt(
            self.could_ever_run(wish), self.shop.order, service, project, gpus=gpus, time_limit_s=seconds
        )

    def order_two(self):
        """One cycle sees both."""
        self.order()
        self.order()

    def order_cpus(self):
        live = Order.objects.live().filter(gpus=0).exclude(state="stopped")
        fits = (
            sum(order.cpus // WHOLE for order in live if not self.is_deferred(order)) + 6 <= self.limits.cpus
        )
        fits = fits and not self.limits.suspended
        self.attempt(fits, self.shop.order, "box", self.project(), gpus=0, cpus=6, memory_gib=1)

    def cancel(self):
        if order := self.some(state__in=("queued", "running")):
            order_cancel(actor=self.shop.admin, order=order)

    def stop(self):
        if order := self.some(state="running", kind="container"):
            order_pause(actor=self.shop.admin, order=order)

    def resume(self):
        if order := self.some(state="stopped"):
            fits = self.could_ever_run(self.wish_of(order, self.now))
            self.attempt(fits, order_resume, actor=self.shop.admin, order=order)

    def window(self, project):
        start = self.now + self.pick("hours", range(1, 9)) * HOUR
        end = start + self.pick("hours", range(1, 4)) * HOUR
        return Claim(project, start, end, self.pick("gpus", range(1, 5)), user=self.shop.admin.username)

    def can_hold(self, wish, instead_of=None):
        if self.limits.suspended and not (instead_of and wish.is_within(instead_of)):
            return False
        claims = [*(one for one in self.claims() if one is not instead_of), wish]
        return not self.limits.passed(
            claims, wish.project, wish.start, wish.end, wish.user
        ) and not self.limits.overspent(claims)

    def book(self):
        project = self.project()
        wish = self.window(project.slug)
        terms = (moment_of(wish.start), (wish.end - wish.start) // HOUR, wish.gpus, project)
        if reservation := self.attempt(self.can_hold(wish), self.shop.book, *terms):
            self.booked[reservation] = wish

    def change(self):
        if not (later := [row for row, claim in self.booked.items() if claim.start > self.now]):
            return
        row = self.random.choice(later)
        if self.random.random() < 0.2:
            reservation_cancel(actor=self.shop.admin, reservation=row)
            del self.booked[row]
            return
        wish = replace(self.window(row.project.slug), user=self.booked[row].user)
        terms = {"gpus": wish.gpus, "starts_at": moment_of(wish.start), "ends_at": moment_of(wish.end)}
        fits = self.can_hold(wish, self.booked[row])
        if self.attempt(fits, reservation_change, actor=self.shop.admin, reservation=row, **terms):
            self.booked[row] = wish

    def commit(self):
        project, start = self.project(), self.now + self.pick("delay", [0, 0, 2 * HOUR])
        asked = Claim(
            project.slug, start, start + 4 * HOUR, self.pick("gpus", range(1, 4)), rate=20, user=None
        )
        # It begins once the work in its way can be gone: a lease at its end, and a minute of grace.
        soonest = [
            replace(one, end=one.paid + 60) if one.is_run and one.end > one.paid else one
            for one in self.claims()
        ]
        starts = sorted({start, *(one.end for one in soonest if start < one.end < asked.end)})
        free = [at for at in starts if not self.limits.passed([*soonest, asked], project.slug, at, asked.end)]
        wish = replace(asked, start=free[0]) if free else asked
        fits = free and not self.limits.passed([*self.promises(), asked], project.slug, start, asked.end)
        fits = fits and not self.limits.overspent([*self.claims(), wish])
        if made := self.attempt(fits, self.shop.commit, asked.gpus, moment_of(start), 4, 20, project):
            assert epoch(made.starts_at) == wish.start
            self.committed.append(wish)
            assert not self.limits.passed(self.claims(), project.slug, wish.start, wish.end)

    def cut_quota(self):
        scope, gpus = self.pick("scope", [None, "lab"]), self.pick("gpus", range(2, 9))
        quota = Quota.objects.get(pk=self.quotas[scope].pk)
        quota.gpus, fits = (
            gpus * WHOLE,
            peak(self.limits.under(self.promises(), scope), self.now, NEVER) <= gpus,
        )
        self.attempt(fits, quota_save, actor=self.shop.operator, quota=quota)
        if fits:
            self.limits.gpus[scope] = gpus

    def top_up(self):
        count = TopUp.objects.count()
        top_up_save(
            actor=self.shop.finance,
            top_up=TopUp(budget=self.grant, reference=str(count), amount=72 * MILLION),
        )
        self.limits.terms[self.term] += 72

    def suspend(self, suspended=True):
        suspension_set(actor=self.shop.finance, organisation=self.shop.acme, suspended=suspended)
        self.limits.suspended = suspended

    def lift(self):
        self.suspend(suspended=False)

    def let_time_pass(self):
        until = self.now + self.pick("wait", [HOUR // 2, HOUR])
        while self.now < until:
            dues = [epoch(run.due_at) for run in self.runs().filter(ended_at=None)]
            self.shop.clock.shift(min([until, *dues]) - self.now)
            self.check()

    def check(self):
        """Lets the cycle act, and judges what it started, renewed, ended and left waiting."""
        due = list(
            self.runs().filter(stop_requested_at=None, due_at__lte=timezone.now(), order__time_limit_s=None)
        )
        before = self.claims()
        settle()
        settle()
        claims = self.claims()
        assert not self.limits.overspent(claims)
        assert sum(one.cpus for one in claims if one.end > self.now) <= self.limits.cpus
        for run in self.runs().exclude(pk__in=self.seen):
            self.seen.add(run.pk)
            assert not self.limits.suspended, "Started while suspended."
            new = self.claim_of(run)
            assert not (new.gpus and self.limits.passed(claims, new.project, new.start, new.end, new.user)), (
                "Started past a quota."
            )
        self.check_deferred()
        for run in due:
            self.check_lease(run, before, claims)
        leaving = self.runs().live().exclude(ended_at=None)
        claims += [replace(self.claim_of(run), start=self.now, end=NEVER, paid=self.now) for run in leaving]
        for order in Order.objects.filter(state="queued"):
            if not self.is_deferred(order) and self.limits.may_start(claims, self.wish_of(order, self.now)):
                assert self.is_steered_back(order) or self.waits_for_a_colleague(order, claims), (
                    f"It fits: {order.reason}"
                )

    def check_lease(self, run, before, after):
        run.refresh_from_db()
        lease = replace(self.claim_of(run), start=self.now)
        if not run.ended_at:
            assert not (
                lease.gpus and self.limits.passed(after, lease.project, self.now, lease.paid, lease.user)
            ), "Renewed."
        elif not run.yields_at:
            is_over = self.limits.passed(before, lease.project, self.now, self.now + HOUR, lease.user)
            assert is_over or self.limits.overspent([*after, replace(lease, paid=self.now + HOUR)]), (
                "It fitted."
            )

    def follow(self, script):
        """Takes the steps that it names, such as `order:4` for four GPUs, and leaves nothing to chance."""
        lengths = {"lease": None, "long": 3 * HOUR}
        for word in script.split():
            step, _, gpus = word.partition(":")
            self.fixed = {"project": "web", "scope": None, "delay": 0, "hours": 1, "wait": HOUR}
            self.fixed |= {"gpus": int(gpus or 0), "seconds": lengths.get(step, HOUR)}
            getattr(self, "order" if step in lengths else step)()
            self.check()

    def run(self):
        often = [self.order, self.let_time_pass] * 3 + [self.book, self.stop, self.resume] * 2
        steps = [
            *often,
            self.order_two,
            self.order_cpus,
            self.order_cpus,
            self.cancel,
            self.change,
            self.change,
            self.commit,
            self.commit,
            self.cut_quota,
            *self.deferred_steps(),
            *self.tree_steps(),
            *self.steering_steps(),
            self.top_up,
            self.suspend,
            *[self.lift] * 3,
        ]
        for _ in range(STEPS):
            self.random.choice(steps)()
            self.check()
        while self.now < self.limits.month_end + HOUR:
            self.let_time_pass()
        for period, window in (
            (202703, (0, self.limits.month_end)),
            (202704, (self.limits.month_end, self.now)),
        ):
            assert self.shop.billed(period=period) == pytest.approx(
                float(spent(self.claims(), *window)), abs=0.01
            )
        assert mismatches() == []
