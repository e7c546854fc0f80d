"""Asking for a higher quota, and granting it for good or until a date."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.audit import SYSTEM, Actor, audit_record, audit_state
from accounts.members import manages
from accounts.models import Action, Project, User
from accounts.models.tree import Lineages
from accounts.notifications import admins_of, notify, operators
from common.errors import Refusal, forbidden, invalid
from common.locking import CAPACITY, lock
from common.times import time_text
from common.units import from_thousandths, to_thousandths
from scheduling.limits.quota_changes import quota_save
from scheduling.limits.quota_splits import MAX_QUOTA, quota_at, require_within_whole
from scheduling.limits.quotas import quota_uses
from scheduling.models import Quota, QuotaRequest

State = QuotaRequest.State


def quotas_to_raise(user: User) -> QuerySet[Quota]:
    """Those above a project in which the user may order."""
    projects = Project.objects.for_user(user, Action.ORDER)
    whole = Quota.objects.filter(project=None, organisation__in=projects.values("organisation"))
    above = Quota.objects.filter(project__in=Lineages(projects.values("pk"))) | whole
    return above.filter(Q(user=None) | Q(user=user))


def may_decide(user: User, request: QuotaRequest) -> bool:
    return user.is_operator or (request.quota.is_tenants and manages(user, request.quota.governed_by))


def may_withdraw(user: User, request: QuotaRequest) -> bool:
    if request.created_by_id == user.pk and quotas_to_raise(user).filter(pk=request.quota_id).exists():
        return True
    return manages(user, request.quota.project or request.quota.organisation)


def _stored(resource: str, amount: float, ceiling: int | None) -> int:
    if ceiling is None:
        raise invalid("resource", "This quota does not limit that.")
    if not 0 < amount <= MAX_QUOTA or (resource != "gpus" and amount % 1):
        raise invalid("amount", f"Give a number up to {MAX_QUOTA:,}. Only GPUs come in fractions.")
    stored = to_thousandths(amount) if resource == "gpus" else int(amount)
    if stored <= ceiling:
        shown = from_thousandths(ceiling) if resource == "gpus" else ceiling
        raise invalid("amount", f"The quota is {shown:,} already. Give the whole new quota.")
    return stored


def _require_future(until: datetime | None) -> None:
    if until and until <= timezone.now():
        raise invalid("until", "This is in the past.")


@transaction.atomic
def request_create(
    *,
    user: User,
    quota: Quota,
    amount: float,
    reason: str,
    resource: str = "gpus",
    until: datetime | None = None,
) -> QuotaRequest:
    if not quotas_to_raise(user).filter(pk=quota.pk).exists():
        raise forbidden("Only someone who may order under a quota can ask to raise it.")
    quota = Quota.objects.select_for_update(no_key=True).get(pk=quota.pk)
    if quota.is_default:  # they ask for an exception, which limits nothing until it is granted
        quota = quota_at(quota.tenant, quota.gpu_model, user=user)
        if not quota.pk:
            quota.set_by_tenant = True
            quota.save()
    asked = _stored(resource, amount, QuotaRequest(quota=quota, resource=resource).ceiling)
    _require_future(until)
    if waiting := quota.requests.filter(state=State.PENDING, resource=resource).first():
        raise Refusal("already_asked", f"A request for {waiting} is waiting for an answer.", status=409)
    request = quota.requests.create(
        resource=resource, asked=asked, reason=reason, until=until, created_by=user
    )
    audit_record(actor=user, action="create", target=request)
    deciders = (quota.is_tenants and set(admins_of(quota.governed_by))) or set(operators())
    subject = f"{user} asks for {request}"
    notify(deciders - {user}, topic="approval", subject=subject, body=reason, link=request.get_absolute_url())
    return request


@transaction.atomic
def request_grant(
    *, actor: User, request: QuotaRequest, until: datetime | None, amount: float | None = None, note: str = ""
) -> QuotaRequest:
    """With no `amount`, what was asked for. With no `until`, for good."""
    request = _pending(request, may_decide(actor, request))
    _require_future(until)
    quota, ceiling = request.quota, request.ceiling
    wanted = request.shown(request.asked) if amount is None else amount
    request.granted, request.until = _stored(request.resource, wanted or 0, ceiling), until
    request.previous = getattr(quota, request.resource)  # None if the per-user default held
    for earlier in _running(quota.requests.filter(resource=request.resource)):
        if earlier.granted == ceiling:  # or its loan would become the quota for good
            request.previous = earlier.previous
        _move(earlier, State.ENDED, actor)
    setattr(quota, request.resource, request.granted)
    if not actor.is_operator:
        require_within_whole(quota)
    quota.elastic_gpus = None
    quota_save(actor=actor, quota=quota)
    term = f"until {time_text(until)}" if until else "for good"
    news = f"The quota is {request.shown(request.granted):,} {request.unit}, {term}."
    return _decide(request, State.GRANTED, actor, note, news)


@transaction.atomic
def request_decline(*, actor: User, request: QuotaRequest, note: str = "") -> QuotaRequest:
    return _decide(_pending(request, may_decide(actor, request)), State.DECLINED, actor, note)


@transaction.atomic
def request_withdraw(*, actor: User, request: QuotaRequest) -> QuotaRequest:
    return _decide(_pending(request, may_withdraw(actor, request)), State.WITHDRAWN, actor)


def _pending(request: QuotaRequest, allowed: bool) -> QuotaRequest:
    if not allowed:
        raise forbidden("Your role does not allow that for this request.")
    lock(CAPACITY)
    request = QuotaRequest.objects.get(pk=request.pk)
    if request.state != State.PENDING:
        raise Refusal("wrong_state", f"This request has been {request.state} already.", status=409)
    return request


def _decide(request: QuotaRequest, state: str, actor: User, note: str = "", news: str = "") -> QuotaRequest:
    request.note, request.decided_by, request.decided_at = note, str(actor), timezone.now()
    _move(request, state, actor)
    subject, body = f"The request for {request} was {state}", f"{news} {note}".strip()
    readers = {request.created_by} - {actor}
    notify(readers, topic="approval", subject=subject, body=body, link=request.get_absolute_url())
    return request


def _move(request: QuotaRequest, state: str, actor: Actor) -> None:
    before, request.state = audit_state(request), state
    request.save()
    audit_record(actor=actor, action=state, target=request, before=before)


def _running(requests: QuerySet[QuotaRequest]) -> QuerySet[QuotaRequest]:
    return requests.filter(state=State.GRANTED, until__isnull=False)


def grants_end(now: datetime) -> None:
    for pk in _running(QuotaRequest.objects.filter(until__lte=now)).values_list("pk", flat=True):
        _grant_end(pk)


@transaction.atomic
def _grant_end(pk: int) -> None:
    """Lowers the quota as far as commitments and reservations let it, and comes back for the rest."""
    lock(CAPACITY)
    request = _running(QuotaRequest.objects.filter(pk=pk)).first()
    if request is None:
        return
    quota, own = request.quota, request.previous
    if request.granted is not None and request.ceiling == request.granted:  # or someone has set it since
        holds = getattr(quota.default, request.resource, None) if own is None else own
        promised = quota_uses([quota])[0].promised() if request.resource == "gpus" else 0
        if is_held_up := holds is not None and promised > holds:
            own = holds = promised
        if own is None or own < request.granted:
            setattr(quota, request.resource, own)
            quota_save(actor=SYSTEM, quota=quota)
            _tell_of_end(request, holds)
        if is_held_up:
            QuotaRequest.objects.filter(pk=pk).update(granted=min(promised, request.granted))
            return
    _move(request, State.ENDED, SYSTEM)


def _tell_of_end(request: QuotaRequest, limit: int | None) -> None:
    body = "The quota has been lifted meanwhile."
    if limit is not None:
        body = (
            f"The quota is {request.shown(limit):,} now. Jobs and production inference run on."
            " Other open-ended work that is above it stops when its lease is up."
        )
    notify(
        [request.created_by, *admins_of(request.quota.tenant)],
        topic="quota",
        subject=f"The grant of {request} has run out",
        body=body,
        link=request.get_absolute_url(),
    )
