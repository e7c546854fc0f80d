"""Saving commitments, bundles, budgets and the settings. Each returns whether anything changed."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.audit import Actor, audit_record, delete_audited
from accounts.members import manages
from accounts.models import Action, Organisation, Project, User
from accounts.notifications import admins_of, notify
from billing.ledger import LEDGER, Ledger, last_closed
from billing.metering import commitment_charge_set
from billing.models import BillingSettings, Budget, Bundle, Charge, Commitment, LedgerLine, TopUp
from billing.months import to_seconds
from billing.units import GPU_HOUR
from catalogue.money import money_text
from catalogue.saving import require_valid, save_audited, stored_twin
from common.errors import Refusal, forbidden, invalid
from common.locking import lock
from common.previews import effect
from common.waking import wake

PAID_FOR = ("organisation", "project", "gpu_model", "gpu_hours", "rate", "starts_at")


@transaction.atomic
def commitment_record(*, actor: Actor, commitment: Commitment, now: datetime | None = None) -> bool:
    """New terms hold from now on. Whether the fleet can honour them is for the caller to check first."""
    stored = stored_twin(commitment)
    if stored and stored.organisation_id != commitment.organisation_id:
        raise invalid("organisation", "A commitment cannot move to another organisation.")
    changed = save_audited(commitment, actor)
    if changed:
        commitment_charge_set(commitment=commitment, now=now)
    return changed


def require_sellable(bundle: Bundle, now: datetime) -> None:
    require_valid(bundle)
    if bundle.ends_at <= now:
        raise invalid("ends_at", "A bundle is sold with an expiry in the future.")


@transaction.atomic
def bundle_save(*, actor: Actor, bundle: Bundle, now: datetime | None = None) -> bool:
    """A new bundle is billed at once. After that only its expiry and its hard stop can change."""
    ledger, now = Ledger(), now or timezone.now()
    if stored := stored_twin(bundle):
        for name in PAID_FOR:
            if getattr(stored, name) != getattr(bundle, name):
                raise Refusal(
                    "bundle_billed", "This bundle has been billed. Add another instead.", field=name
                )
        if stored.ends_at != bundle.ends_at and min(stored.ends_at, bundle.ends_at) <= now:
            raise Refusal("bundle_billed", "An expiry cannot move from or into the past.", field="ends_at")
    else:
        require_sellable(bundle, now)
        bundle.sold_at = now
    changed = save_audited(bundle, actor)
    if not stored:
        bought = LedgerLine(
            key=f"bundle:{bundle.pk}",
            item=ledger.bundle_item(bundle, Charge.BUNDLE_BOUGHT),
            start_s=to_seconds(now),
            end_s=to_seconds(now) + 1,
            quantity=bundle.gpu_hours * GPU_HOUR,
            amount=bundle.gpu_hours * bundle.rate,
            effective=0,
        )
        ledger.post([bought])
        hours, money = f"{bundle.gpu_hours:,} hours of {bundle.gpu_model}", BillingSettings.current().money
        news = f"{bundle.owner} is billed {money(bought.amount)} for a bundle of {hours}"
        effect(f"{news}, at once.")
        notify(admins_of(bundle.owner), topic="statement", subject=news, link="/commitments/#bundles")
    return changed


def editable_budgets(user: User) -> QuerySet[Budget]:
    if user.keeps_books:
        return Budget.objects.for_user(user)
    projects, whole = (model.objects.for_user(user, Action.MANAGE) for model in (Project, Organisation))
    is_theirs = Q(set_by_parent=False) | Q(project__parent__in=projects) | Q(organisation__in=whole)
    return Budget.objects.for_user(user, Action.MANAGE).filter(is_theirs, set_by_tenant=True)


def _is_tenants_change(actor: Actor, budget: Budget) -> bool:
    """Refuses a tenant's admin unless the stored budget is theirs. It stays so until the transaction ends."""
    if not isinstance(actor, User) or actor.keeps_books:
        return False
    stored = Budget.objects.select_for_update().filter(pk=budget.pk).first()
    if not manages(actor, budget.owner) or (stored and not editable_budgets(actor).contains(stored)):
        raise forbidden("This budget is not yours to change.")
    return True


@transaction.atomic
def budget_save(*, actor: Actor, budget: Budget, delegate: bool = False) -> bool:
    """Once finance or an operator has saved a budget, its tenant cannot change it, unless they `delegate` that.

    Nor can a project's admins change one that its parent's have saved.
    """
    is_tenants = _is_tenants_change(actor, budget)
    budget.set_by_tenant = is_tenants or delegate
    if is_tenants and isinstance(actor, User):
        parent = budget.project and budget.project.parent
        budget.set_by_parent = parent is not None and manages(actor, parent)
    if budget.is_term:
        wake("billing.tasks.terms_total")  # or each cycle would read its lines until the next metering
    return save_audited(budget, actor)


@transaction.atomic
def top_up_save(*, actor: Actor, top_up: TopUp) -> bool:
    """For whoever may change its budget, which stays theirs. It counts over the whole term."""
    budget = top_up.budget
    _is_tenants_change(actor, budget)
    if changed := save_audited(top_up, actor):
        unit = BillingSettings.current().currency if budget.unit == Budget.Unit.MONEY else "GPU-hours"
        news = f"The budget {budget} of {budget.owner} is topped up by {money_text(top_up.amount)} {unit}"
        notify(admins_of(budget.owner), topic="budget", subject=news, body=top_up.reference, link="/budgets/")
    return changed


@transaction.atomic
def top_up_delete(*, actor: Actor, top_up: TopUp) -> None:
    _is_tenants_change(actor, top_up.budget)
    delete_audited(top_up, actor)


@transaction.atomic
def budget_delete(*, actor: Actor, budget: Budget) -> None:
    _is_tenants_change(actor, budget)
    audit_record(actor=actor, action="delete", target=budget)
    budget.delete()


@transaction.atomic
def billing_settings_save(*, actor: Actor, settings: BillingSettings) -> bool:
    lock(LEDGER)
    require_valid(settings)
    stored = BillingSettings.current()
    if settings.currency != stored.currency and LedgerLine.objects.exists():
        message = f"The ledger holds amounts in {stored.currency}, so the currency cannot change."
        raise Refusal("books_in_use", message, field="currency", status=409)
    if settings.time_zone != stored.time_zone and last_closed():
        message = f"Months have been closed in {stored.time_zone}, so the time zone cannot change."
        raise Refusal("books_in_use", message, field="time_zone", status=409)
    return save_audited(settings, actor)
