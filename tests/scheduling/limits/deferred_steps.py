"""The walk's steps that order for later: after other orders, at a time, in a chain and on a schedule."""

from common.times import epoch, moment_of
from scheduling.chains.ending import chain_cancel
from scheduling.chains.submitting import chain_rerun, chain_submit
from scheduling.models import Chain, Order
from scheduling.orders.templates import template_save
from scheduling.schedules.managing import schedule_create, schedule_delete
from scheduling.schedules.running import schedules_run
from tests.scheduling.limits.model import Claim
from tests.scheduling.limits.shop import HOUR

SUCCEEDS = {"command": ["sleep", str(HOUR // 2)], "time_limit_s": HOUR}
LIVE = ("queued", "starting", "running", "stopping")


class DeferredSteps:
    """It keeps its own record of what each order waits for, and reads none of Berth's."""

    def __init__(self):
        self.follows, self.earliest, self.chains = {}, {}, {}

    def deferred_steps(self):
        return [
            self.order_later,
            self.order_after,
            self.chain,
            self.chain,
            self.cancel_chain,
            self.rerun,
            self.schedule,
        ]

    def is_deferred(self, order):
        unfinished = Order.objects.filter(pk__in=self.follows.get(order.pk, ())).exclude(state="succeeded")
        return self.earliest.get(order.pk, 0) > self.now or unfinished.exists()

    def could_all_run(self, project, sizes, delay=0):
        start = self.now + delay
        return all(self.could_ever_run(Claim(project.slug, start, start + HOUR, gpus)) for gpus in sizes)

    def size(self):
        return self.pick("gpus", [0, 1, 1, 2, 4, 8])

    def order_later(self):
        project, gpus, delay = self.project(), self.size(), self.pick("hours", range(1, 7)) * HOUR
        fields = {"gpus": gpus, "cpus": 6, "not_before": moment_of(self.now + delay).isoformat(), **SUCCEEDS}
        fits = self.could_all_run(project, [gpus], delay)
        if order := self.attempt(fits, self.shop.order, "job", project, **fields):
            self.earliest[order.pk] = self.now + delay

    def order_after(self):
        if earlier := self.some(state__in=LIVE, kind="job"):
            project, gpus = earlier.project, self.size()
            fields = {"gpus": gpus, "cpus": 6, "after": [earlier.pk], **SUCCEEDS}
            if order := self.attempt(
                self.could_all_run(project, [gpus]), self.shop.order, "job", project, **fields
            ):
                self.follows[order.pk] = [earlier.pk]

    def chain(self):
        """One step, and then two side by side."""
        project, sizes = self.project(), [1, self.size(), self.size()]
        steps = [{"gpus": gpus, "after": ["step-1"] if place else []} for place, gpus in enumerate(sizes)]
        body = {"service": "job", "project": project.path, "cpus": 6, "steps": steps, **SUCCEEDS}
        if chain := self.attempt(
            self.could_all_run(project, sizes), chain_submit, user=self.shop.admin, body=body
        ):
            self.note_chain(chain, sizes)

    def note_chain(self, chain, sizes):
        first, *rest = ids = [step["orders"][0] for step in chain.steps]
        self.follows |= {pk: [first] for pk in rest}
        self.chains[chain.pk] = dict(zip(ids, sizes, strict=True))

    def cancel_chain(self):
        if chain := Chain.objects.filter(state="active").first():
            chain_cancel(actor=self.shop.admin, chain=chain)

    def rerun(self):
        if chain := Chain.objects.filter(state__in=("failed", "cancelled")).first():
            sizes = self.chains[chain.pk]
            left = [
                sizes[order.pk] for order in Order.objects.filter(pk__in=sizes).exclude(state="succeeded")
            ]
            fits = self.could_all_run(chain.project, left)
            if again := self.attempt(fits, chain_rerun, user=self.shop.admin, chain=chain):
                self.note_chain(again, sizes.values())

    def schedule(self):
        project, gpus, user = self.project(), self.size() or 1, self.shop.admin
        body = {"service": "job", "project": project.path, "gpus": gpus, **SUCCEEDS}
        template = template_save(user=user, name="often", body=body, replace=True)
        schedule = schedule_create(user=user, template=template, cron="* * * * *")
        self.let_time_pass()
        fits = self.could_all_run(project, [gpus])
        schedules_run()
        assert schedule.runs.first().outcome == ("ordered" if fits else "refused")
        schedule_delete(user=user, schedule=schedule)

    def check_deferred(self):
        for order in Order.objects.filter(pk__in=[*self.follows, *self.earliest]):
            before = Order.objects.filter(pk__in=self.follows.get(order.pk, ()))
            if order.started_at:
                assert all(one.state == "succeeded" and one.ended_at <= order.started_at for one in before)
                assert epoch(order.started_at) >= self.earliest.get(order.pk, 0), "It started too soon."
            elif before.exclude(state__in=(*LIVE, "succeeded")).exists():
                assert order.state == "cancelled", "It waits in vain."
