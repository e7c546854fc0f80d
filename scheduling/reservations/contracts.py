"""Requests, sells, approves and amends commitments. It lives above billing because the fleet must be asked."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.audit import Actor
from accounts.members import manages
from accounts.models import Action, Project, User
from accounts.notifications import admins_of, finance_staff, notify, operators
from billing.consumption import Consumption
from billing.contracts import commitment_record
from billing.models import BillingSettings, Commitment, CommitmentState
from billing.months import to_seconds
from billing.pricebook import PriceBook
from billing.units import HOUR_S
from catalogue.models import GpuModel, Measure, Plan, Service, Site
from catalogue.money import money_text
from catalogue.saving import require_valid, stored_twin
from common.errors import Refusal, forbidden, invalid
from common.locking import CAPACITY, lock
from common.previews import effect
from common.times import time_text
from common.units import WHOLE
from scheduling.limits.budgets import within_budgets
from scheduling.limits.residency import require_resident
from scheduling.limits.suspension import require_unsuspended
from scheduling.reservations.clearing import leases_yield, start_when_free
from scheduling.reservations.commitments import commitment_check

MAX_TERM = timedelta(days=3660)
CLAIM = ("state", "project_id", "site_id", "gpu_model_id")


@transaction.atomic
def commitment_save(*, actor: Actor, commitment: Commitment, now: datetime | None = None) -> bool:
    """Creates or amends one, if the fleet and the limits can honour it. False if nothing changed."""
    lock(CAPACITY)
    now, stored = now or timezone.now(), stored_twin(commitment)
    if stored and stored.asked_start == commitment.starts_at:  # an estate file still says what was asked for
        commitment.starts_at = stored.starts_at
    elif stored and stored.starts_at != commitment.starts_at:
        commitment.asked_start = None
    require_valid(commitment)
    is_approved = commitment.state == CommitmentState.APPROVED
    if (is_approved or commitment.state == CommitmentState.REQUESTED) and _claims_more(commitment, stored):
        commitment_check(commitment)
        has_begun = stored and stored.state == CommitmentState.APPROVED and stored.starts_at <= now
        if is_approved and not has_begun:
            start_when_free(commitment, now)
    with within_budgets(commitment.organisation_id, now):
        changed = commitment_record(actor=actor, commitment=commitment, now=now)
    if changed:
        if is_approved and (_terms(commitment) != (stored and _terms(stored))):
            _cost_note(commitment, now)
            if stored and stored.state == CommitmentState.APPROVED:
                _tell_of_amendment(actor, commitment)
        leases_yield(commitment, now)
    return changed


def _terms(commitment: Commitment) -> list[object]:
    return [getattr(commitment, name) for name in (*CLAIM, "gpus", "rate", "starts_at", "ends_at")]


def term_cost(gpus: int, rate: int, starts_at: datetime, ends_at: datetime) -> int:
    return gpus * rate * (to_seconds(ends_at) - to_seconds(starts_at)) // HOUR_S


def _tell_of_amendment(actor: Actor, row: Commitment) -> None:
    what = f"{row.gpus} {row.gpu_model} at {row.site.name}, at {money_text(row.rate)} a GPU-hour"
    notify(
        admins_of(row.owner),
        topic="commitment",
        subject=f"The commitment {row} was changed by {actor}",
        body=f"It is now for {what}, until {time_text(row.ends_at)}.",
        link=row.get_absolute_url(),
    )


def _cost_note(row: Commitment, now: datetime) -> None:
    start = max(row.starts_at, now)
    if start < row.ends_at:
        cost = term_cost(row.gpus, row.rate, start, row.ends_at)
        what = f"{row.gpus} {row.gpu_model} at {row.site.name} until {time_text(row.ends_at)}"
        text = f"{row.owner} is charged {BillingSettings.current().money(cost)} for {what}."
        effect(f"{text} {postponement(row)}".strip(), key=(str(row.owner), what, row.rate))


def _claims_more(commitment: Commitment, stored: Commitment | None) -> bool:
    return (
        stored is None
        or any(getattr(stored, name) != getattr(commitment, name) for name in CLAIM)
        or commitment.gpus > stored.gpus
        or commitment.starts_at < stored.starts_at
        or commitment.ends_at > stored.ends_at
    )


def offered_rate(prices: PriceBook, project: Project, site: Site, gpu_model: GpuModel) -> int | None:
    """The committed price, or where there is none the on-demand one."""
    meter = Consumption(project=project, site=site, gpu_model=gpu_model, gpus=WHOLE).as_meter(0)
    now_s = to_seconds(timezone.now())
    rates = prices.rates(meter, Measure.GPU, now_s, Plan.COMMITTED) or prices.rates(meter, Measure.GPU, now_s)
    return rates.agreed if rates else None


@transaction.atomic
def commitment_request(*, user: User, project: Project, **terms: Any) -> Commitment:
    """`terms` are its slug, site, gpu_model, gpus, starts_at and ends_at."""
    if not (user.keeps_books or manages(user, project)):
        raise forbidden(f"Only an admin of {project} can request a commitment.")
    commitment = _drafted(project, None, terms)
    commitment.state, commitment.requested_by = CommitmentState.REQUESTED, user
    commitment_save(actor=user, commitment=commitment)
    notify(
        [*operators(), *finance_staff()],
        topic="commitment",
        subject=f"{project} requests a commitment of {commitment.gpus} {commitment.gpu_model} at {commitment.site}",
        link=commitment.get_absolute_url(),
    )
    return commitment


@transaction.atomic
def commitment_sell(*, user: User, project: Project, rate: int | None = None, **terms: Any) -> Commitment:
    """It binds at once. The terms are those of a request, and the rate is by default the one on offer."""
    if not user.keeps_books:
        raise forbidden("Only finance staff and operators can sell a commitment, or name its rate.")
    return _decide(user, _drafted(project, rate, terms), CommitmentState.APPROVED)


def _drafted(project: Project, rate: int | None, terms: dict[str, Any]) -> Commitment:
    commitment = Commitment(organisation=project.organisation, project=project, **terms)
    if commitment.ends_at <= timezone.now() or commitment.ends_at - commitment.starts_at > MAX_TERM:
        raise invalid("ends_at", "A term ends in the future, and lasts at most ten years.")
    _require_offered(commitment)
    site, gpu_model = commitment.site, commitment.gpu_model
    if rate is None and (rate := offered_rate(PriceBook(), project, site, gpu_model)) is None:
        raise Refusal("no_price", f"{gpu_model} has no price at {site.name}.", field="gpu_model")
    commitment.rate = rate
    return commitment


def _require_offered(commitment: Commitment) -> None:
    """Asked again at approval: its owner must not be bound to pay for what it can no longer order."""
    organisation, gpu_model = commitment.organisation, commitment.gpu_model
    if commitment.project and not commitment.project.is_active:
        raise invalid("project", f"{commitment.project} is archived.")
    require_unsuspended(organisation)
    require_resident(organisation, commitment.site, status=400)
    services = Service.objects.approved_for(organisation)
    if not (services.filter(gpu_models=gpu_model) | services.filter(gpu_models=None)).exists():
        message = f"No service that is approved for {organisation.name} offers {gpu_model}."
        raise Refusal("not_approved", message, field="gpu_model")


@transaction.atomic
def commitment_approve(*, user: User, commitment: Commitment, rate: int | None = None) -> Commitment:
    """The rate may be lowered, but not raised above what the customer asked at."""
    commitment = _waiting(commitment, allowed=user.keeps_books)
    if commitment.ends_at <= timezone.now():
        raise Refusal("not_waiting", "The term of this request is over.", status=409)
    if rate is not None:
        if rate > commitment.rate:
            raise invalid("rate", "The rate cannot be above the one at which it was requested.")
        commitment.rate = rate
    _require_offered(commitment)
    return _decide(user, commitment, CommitmentState.APPROVED)


@transaction.atomic
def commitment_reject(*, user: User, commitment: Commitment, note: str = "") -> Commitment:
    commitment = _waiting(commitment, allowed=user.keeps_books)
    commitment.note = note
    return _decide(user, commitment, CommitmentState.REJECTED)


@transaction.atomic
def commitment_withdraw(*, user: User, commitment: Commitment) -> Commitment:
    allowed = Commitment.objects.for_user(user, Action.MANAGE).filter(pk=commitment.pk).exists()
    return _decide(user, _waiting(commitment, allowed=allowed), CommitmentState.WITHDRAWN)


def _waiting(commitment: Commitment, *, allowed: bool) -> Commitment:
    if not allowed:
        raise forbidden("You may not decide on this request.")
    lock(CAPACITY)
    commitment = Commitment.objects.get(pk=commitment.pk)
    if commitment.state != CommitmentState.REQUESTED:
        raise Refusal("not_waiting", f"This commitment is already {commitment.state}.", status=409)
    return commitment


def _decide(user: User, commitment: Commitment, state: CommitmentState) -> Commitment:
    commitment.state = state
    commitment_save(actor=user, commitment=commitment)
    notify(
        {commitment.requested_by, *admins_of(commitment.owner)} - {user},
        topic="commitment",
        subject=f"The commitment {commitment} was {state}",
        body=f"{commitment.note} {postponement(commitment)}".strip(),
        link=commitment.get_absolute_url(),
    )
    return commitment


def postponement(commitment: Commitment) -> str:
    if commitment.asked_start and commitment.asked_start < commitment.starts_at:
        return (
            f"It starts, and is charged, from {time_text(commitment.starts_at)}, when its GPUs can be free."
        )
    return ""
