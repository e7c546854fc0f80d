"""Moves a project under another parent: what that would break is refused, and what it changes is told.

Nothing that was charged changes. The ledger keeps each charge with the projects that were above it at its time.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.db.models import Model, QuerySet
from django.utils import timezone

from accounts.audit import SYSTEM
from accounts.members import access_review
from accounts.models import Membership, Project, User
from accounts.models.tenants import covering
from accounts.models.tree import within
from accounts.notifications import admins_of, notify
from billing.models import Budget, Bundle, Commitment
from common.errors import Refusal
from common.previews import effect, named
from scheduling.limits.budgets import within_budgets
from scheduling.limits.quota_changes import quota_impact
from scheduling.limits.quotas import quota_check
from scheduling.models import Placement, Quota, Reservation


@contextmanager
def move_checked(project: Project, stored: Project) -> Iterator[None]:
    """Around saving it with another parent. Use it in a transaction, under the capacity lock."""
    had_roles = _holders(stored)
    try:
        with within_budgets(project.organisation_id, timezone.now()):
            yield
    except Refusal as refusal:
        if refusal.code != "budget":
            raise
        message = f"What it has running, booked and committed would pass a hard budget. {refusal.message}"
        raise Refusal("budget", message, field="parent", status=409) from refusal
    left, joined = set(stored.lineage) - set(project.lineage), set(project.lineage) - set(stored.lineage)
    _require_no_draws(project, left)
    _tell_of_money(project, left, joined)
    _check_quotas(joined)
    has_roles = _holders(project)
    for users, change in ((has_roles - had_roles, "gain"), (had_roles - has_roles, "lose")):
        if users:
            effect(
                f"These {change} access to it: {named(sorted(map(str, users)))}.", warning=change == "gain"
            )
    for held in Membership.objects.filter(project__in=left).select_related("user"):
        access_review(actor=SYSTEM, user=held.user, lost_in=[project])
    where = f"below {project.parent}" if project.parent else f"directly below {project.organisation.name}"
    readers = {*admins_of(stored), *admins_of(project)}
    notify(readers, topic="access", subject=f"{project} is now {where}", link="/projects/")


def _holders(project: Project) -> set[User]:
    return set(User.objects.filter(pk__in=Membership.objects.filter(covering(project)).values("user")))


def _require_no_draws(project: Project, left: Collection[int]) -> None:
    runs = Placement.objects.live().filter(within(project.pk, "order__project"), commitment__project__in=left)
    holding = Reservation.objects.holding().filter(within(project.pk), ends_at__gt=timezone.now())
    drawing = [
        *holding.filter(commitment__project__in=left),
        *(run.order for run in runs.select_related("order")),
    ]
    if drawing:
        message = f"It would lose a commitment that is in use by {named(drawing)}. End or cancel that first."
        raise Refusal("commitment", message, field="parent", status=409)


def _check_quotas(joined: Collection[int]) -> None:
    for quota in Quota.objects.filter(project__in=joined).select_related(
        "project__organisation", "gpu_model", "user"
    ):
        try:
            quota_check(quota)
        except Refusal as refusal:
            message = f"It would not fit under the quota of {quota}. {refusal.message}"
            raise Refusal("quota", message, field="parent", status=409) from refusal
        effects = quota_impact(quota).summary()
        text = f"It comes under the quota of {quota}."
        effect(f"{text} {effects}".strip(), warning=bool(effects), key=(text, bool(effects)))


def _tell_of_money(project: Project, left: Collection[int], joined: Collection[int]) -> None:
    now = timezone.now()
    effect(f"{project} moves, with the projects below it. What they were charged so far stays where it was.")
    kinds: dict[str, QuerySet[Model]] = {
        "counts against the budget": Budget.objects.all(),
        "draws on the bundle": Bundle.objects.filter(ends_at__gt=now),
        "can use the commitment": Commitment.objects.binding(now),
    }
    for words, rows in kinds.items():
        for owners, when in ((joined, "From now on it"), (left, "It no longer")):
            if found := list(rows.filter(project__in=owners)):
                effect(f"{when} {words} {named(found)}.".replace("no longer can", "can no longer"))
