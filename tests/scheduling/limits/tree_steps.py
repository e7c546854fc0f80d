"""The walk's steps for a department, which the project web moves in and out of, and for a second person."""

from contextlib import contextmanager
from dataclasses import replace

from common.units import WHOLE
from scheduling.limits.quota_changes import quota_save
from scheduling.models import Order, Quota
from scheduling.reservations.project_changes import project_change
from tests.builders import make_user
from tests.scheduling.limits.model import NEVER, peak


class TreeSteps:
    """The department is over lab. Each person may have 3 GPUs in it, and 4 in all; Ada has exceptions."""

    def plant_tree(self, money):
        shop, limits = self.shop, self.limits
        self.dept, self.colleague = (
            shop.acme.projects.create(slug="dept"),
            make_user("bea", shop.acme, "admin"),
        )
        shop.lab.parent = self.dept
        shop.lab.save()
        limits.trees = [(0, {"lab": "dept"})]
        limits.gpus["dept"], limits.money["dept"] = 5, money
        limits.per_user = {("dept", None): 3, ("dept", "ada"): 4, (None, None): 4, (None, "ada"): 8}
        Quota.objects.create(organisation=shop.acme, project=self.dept, gpus=5 * WHOLE)
        for (project, user), gpus in limits.per_user.items():
            whose = {"project": project and self.dept, "user": user and shop.admin}
            Quota.objects.create(organisation=shop.acme, per_user=True, gpus=gpus * WHOLE, **whose)
        shop.budget(money, self.dept)

    def tree_steps(self):
        return [*[self.colleague_orders] * 4, *[self.colleague_books, self.move] * 2, self.cut_per_user]

    @contextmanager
    def as_colleague(self):
        ada, self.shop.admin = self.shop.admin, self.colleague
        yield
        self.shop.admin = ada

    def colleague_orders(self):
        with self.as_colleague():
            self.order()

    def colleague_leases(self):
        self.fixed["seconds"] = None
        self.colleague_orders()

    def colleague_books(self):
        with self.as_colleague():
            self.book()

    def promises_fit(self, limits):
        quotas = {**limits.above("lab", "ada"), **limits.above("lab", "bea")}
        return all(
            peak(limits.under(self.promises(), scope), self.now, NEVER) <= gpus
            for scope, gpus in quotas.items()
        )

    def move(self):
        parents = {"lab": "dept"} if "web" in self.limits.parents else {"lab": "dept", "web": "dept"}
        moved = replace(self.limits, trees=[*self.limits.trees, (self.now, parents)])
        fits = self.promises_fit(moved) and not moved.overspent(self.claims())
        parent = self.dept if "web" in parents else None
        if self.attempt(fits, project_change, actor=self.shop.admin, project=self.shop.web, parent=parent):
            self.limits.trees = moved.trees
            self.shop.web.refresh_from_db()

    def cut_per_user(self):
        quota = Quota.objects.get(project=self.dept, per_user=True, user=None)
        gpus = self.pick("gpus", range(1, 6))
        cut = replace(self.limits, per_user=self.limits.per_user | {("dept", None): gpus})
        quota.gpus = gpus * WHOLE
        self.attempt(fits := self.promises_fit(cut), quota_save, actor=self.shop.operator, quota=quota)
        if fits:
            self.limits.per_user = cut.per_user

    def waits_for_a_colleague(self, order, claims):
        """Room in a shared quota may be kept for another person's order in its project, which that quota stops."""
        others = Order.objects.filter(state="queued", project=order.project).exclude(
            created_by=order.created_by
        )
        return (order.reason or {}).get("by") == "queue" and any(
            not self.limits.may_start(claims, self.wish_of(other, self.now)) for other in others
        )
