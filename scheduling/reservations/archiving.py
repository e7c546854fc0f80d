"""Archives a project and its subtree, on request or at its end date, and ends its reservations and waiting orders."""

from datetime import datetime
from functools import reduce
from operator import or_

from django.db.models import Q
from django.utils import timezone

from accounts.audit import SYSTEM, audit_record, audit_state
from accounts.models import Project, User
from accounts.models.tenants import ENDING
from accounts.models.tree import within
from accounts.notifications import admins_of, notify
from billing.metering import reservation_charge_end
from billing.models import Commitment, CommitmentState
from common.errors import Refusal
from common.previews import effect, named
from common.times import time_text
from scheduling.limits.ending import end_of
from scheduling.models import PLACED, Order, Reservation, ReservationState, State
from scheduling.orders.actions import order_end
from scheduling.orders.kinds import KINDS
from scheduling.orders.messages import tell_owner
from scheduling.reservations.holding import reservation_close, tell_owners

ARCHIVED = "Its project was archived."


def subtree_archive(project: Project) -> None:
    """The projects below one that has been archived."""
    below = list(Project.objects.below(project).filter(is_active=True).select_related("organisation"))
    for child in below:
        _archive(child)
    if below:
        effect(f"The projects below it are archived too: {named(below)}.", warning=True)


def _archive(project: Project) -> None:
    before, project.is_active = audit_state(project), False
    project.save(update_fields=["is_active"])
    audit_record(actor=SYSTEM, action="update", target=project, before=before)


def ended_projects_archive(now: datetime) -> None:
    """Under the capacity lock."""
    for project in Project.objects.filter(is_active=True, ends_at__lte=now).select_related("organisation"):
        if Project.objects.filter(pk=project.pk, is_active=True).exists():  # or it went with its parent
            _archive(project)
            effect(f"{project} has ended, and is archived.", warning=True)
            subtree_archive(project)
            subject = f"{project} has ended, and is archived"
            notify(admins_of(project), topic="access", subject=subject, body=ENDING, link="/projects/")


def require_nothing_past_end(project: Project) -> None:
    """For a project that has a new end date, or a new parent, which may have one."""
    if not (ends_at := end_of(project)):
        return
    since = max(ends_at, timezone.now())
    promised = [
        *(f"the commitment {row}" for row in Commitment.objects.binding(since).filter(within(project.pk))),
        *Reservation.objects.holding().filter(within(project.pk), ends_at__gt=since),
    ]
    if promised:
        message = (
            f"It would end at {time_text(ends_at)}, before {named(promised)}. Shorten or cancel that first."
        )
        field = "ends_at" if ends_at == project.ends_at else "parent"
        raise Refusal("project_ends", message, field=field, status=409)


def require_uncommitted(project: Project) -> None:
    approved = Commitment.objects.filter(within(project.pk), state=CommitmentState.APPROVED)
    if commitment := approved.filter(ends_at__gt=timezone.now()).first():
        message = (
            f"The commitment {commitment} would go on being charged, with nothing able to use it."
            " An operator has to end it first."
        )
        raise Refusal("has_commitment", message, field="is_active", status=409)


def require_no_binding_reservation(actor: User, project: Project, now: datetime) -> None:
    """Or archiving for a moment would be a way round the cut-off."""
    bound = Reservation.objects.holding().filter(
        within(project.pk), charged=True, commitment=None, free_until__lte=now
    )
    if not actor.is_operator and (reservation := bound.filter(ends_at__gt=now).first()):
        message = (
            f"{reservation} is past its cut-off, so it is charged in any case."
            " Use or cancel it first, or ask an operator to archive the project, which waives the rest."
        )
        raise Refusal("past_cut_off", message, field="is_active", status=409)


def archiving_foresee(projects: list[Project]) -> None:
    ended_projects_archive(timezone.now())
    archived_projects_clear(timezone.now(), projects)


def archived_projects_clear(now: datetime, only: list[Project] | None = None) -> None:
    """Under the capacity lock. Each cycle calls it too: for the admin, estate files, and work that is queued again."""
    archived = Q(project__is_active=False) & (
        Q() if only is None else reduce(or_, (within(one.pk) for one in only))
    )
    holding = Reservation.objects.holding().filter(archived, ends_at__gt=now)
    for row in holding.exclude(orders__state__in=PLACED).if_any_with_details():
        before, row.note = audit_state(row), ARCHIVED
        tell_owners(row, "was cancelled", f"{ARCHIVED} Nothing is charged for it from now on.")
        reservation_charge_end(reservation_id=row.pk, at=now)
        row.charged = row.charged and row.starts_at < now
        reservation_close(row, ReservationState.CANCELLED, SYSTEM, now)
        audit_record(actor=SYSTEM, action="cancel", target=row, before=before)
        effect(f"{row} is cancelled for good, and nothing more is charged for it.", warning=True)
    waiting = Order.objects.filter(archived, state__in=(State.QUEUED, State.AWAITING_APPROVAL))
    for order in waiting.only("kind", "started_at"):
        rules = KINDS[order.kind]
        if rules.computes or not order.started_at:  # a volume that is being restored keeps its data
            state = State.STOPPED if rules.pausable and order.started_at else State.CANCELLED
            reason = {"code": "archived", "message": ARCHIVED}
            tell_owner(order_end(order=order, state=state, reason=reason), "ended")
            effect(f"Order {order.pk}, which is waiting, is {state}.", key="")
