"""Notices about budgets and contracts. Each has a key, so it is sent once however often this runs."""

from datetime import datetime, timedelta

from accounts.events import Event, publish
from accounts.models import Project
from accounts.models.tenants import ENDING
from accounts.notifications import admins_of, notify, operators
from billing.budgets import BudgetUse, budget_uses
from billing.models import BillingSettings, Budget, Bundle, Commitment
from billing.spend import bundle_uses
from catalogue.money import MILLION, from_millionths, money_text

LAST_LINES_WITHIN = timedelta(days=1)  # of a term's end


def alerts_send(now: datetime) -> None:
    settings = BillingSettings.current()
    soon = now + timedelta(days=settings.commitment_notice_days)
    current = Budget.objects.exclude(ends_at__lte=now - LAST_LINES_WITHIN)
    budgets = list(current.select_related("organisation", "project__organisation"))
    uses = budget_uses(budgets, now)
    for budget in budgets:
        _budget_alert(budget, uses[budget.pk], settings)
        if budget.starts_at and budget.ends_at and budget.starts_at <= now < budget.ends_at <= soon:
            notify(
                admins_of(budget.owner),
                topic="budget",
                subject=f"The budget {budget} of {budget.owner} ends on {_day(budget.ends_at, settings)}",
                body="After that it limits nothing. Set the next one, or give the project an end date.",
                link="/budgets/",
                key=f"budget:{budget.pk}:{budget.term_s.stop}",
            )
    for commitment in Commitment.objects.binding(now).filter(starts_at__lte=now, ends_at__lte=soon):
        notify(
            [*admins_of(commitment.owner), *operators()],
            topic="commitment",
            subject=f"The commitment {commitment} of {commitment.owner} ends on {_day(commitment.ends_at, settings)}",
            body="After that its GPUs are not guaranteed, and work that still runs costs the on-demand price.",
            link=commitment.get_absolute_url(),
            key=f"commitment:{commitment.pk}:{commitment.ends_at.isoformat()}",
        )
    for project in Project.objects.filter(is_active=True, ends_at__range=(now, soon)):
        if ends_at := project.ends_at:
            subject, key = f"{project} ends on {_day(ends_at, settings)}", f"project:{project.pk}:{ends_at}"
            notify(
                admins_of(project), topic="access", subject=subject, body=ENDING, link="/projects/", key=key
            )
    bundles = list(Bundle.objects.filter(starts_at__lte=now, ends_at__gt=now))
    drawn = bundle_uses(bundles, now)
    for bundle in bundles:
        left = drawn[bundle.pk].left
        if not left:
            event, news = "empty", "is used up"
        elif bundle.ends_at <= soon:
            event = bundle.ends_at.isoformat()
            news = f"expires on {_day(bundle.ends_at, settings)}, with {left / MILLION:,.1f} GPU-hours left"
        else:
            continue
        notify(
            admins_of(bundle.owner),
            topic="bundle",
            subject=f"The bundle {bundle} of {bundle.owner} {news}",
            link="/commitments/",
            key=f"bundle:{bundle.pk}:{event}",
        )


def _day(moment: datetime, settings: BillingSettings) -> str:
    return f"{moment.astimezone(settings.zone):%Y-%m-%d}"


def _budget_alert(budget: Budget, use: BudgetUse, settings: BillingSettings) -> None:
    unit = settings.currency if budget.unit == Budget.Unit.MONEY else "GPU-hours"

    def tell(percent: int | None, news: str, amount: int) -> None:
        subject = f"The budget {budget} of {budget.owner} {news}"
        body = f"{from_millionths(amount):,.2f} of {from_millionths(budget.total):,.2f} {unit}."
        key = f"budget:{budget.pk}:{use.since}:{budget.total}:{percent or 'forecast'}"
        notify(admins_of(budget.owner), topic="budget", subject=subject, body=body, link="/budgets/", key=key)
        data = {"id": budget.pk, "budget": budget.slug, "owner": str(budget.owner), "unit": budget.unit}
        data |= {"limit": money_text(budget.total), "amount": money_text(amount), "percent": percent}
        kind = "budget.reached" if percent else "budget.forecast"
        publish([Event(kind, budget.organisation_id, budget.project_id, subject, data, key)])

    reached = [
        share for share in budget.thresholds if use.used > 0 and use.used * 100 >= budget.total * share
    ]
    if reached:
        tell(max(reached), f"has reached {max(reached)}%", use.used)
    if use.forecast and use.runs_out_at:
        when = f", on {_day(use.runs_out_at, settings)}" if budget.is_term else ""
        tell(None, f"will be passed at this pace{when}", use.forecast)
