"""Closes a month, and issues its statements."""

from datetime import datetime

from django.db import transaction
from django.db.models import Min
from django.utils import timezone

from accounts.audit import Actor, audit_record
from accounts.events import Event, publish
from accounts.models import Installation, Organisation, User
from accounts.notifications import admins_of, notify
from billing.accrual import metering_catch_up
from billing.ledger import LEDGER, last_closed
from billing.models import BillingSettings, ClosedMonth, LedgerLine, Statement
from billing.models.settings import Terms
from billing.months import Month, to_moment, to_seconds
from billing.spend import Overview
from billing.verify import mismatches
from catalogue.money import money_text
from common.errors import Refusal
from common.locking import lock
from common.restriction import is_restricted


def current_month() -> Month:
    return Month.at(to_seconds(timezone.now()), BillingSettings.current().zone)


def month_end(month: Month) -> datetime:
    return to_moment(month.end_s(BillingSettings.current().zone))


def month_close(*, actor: Actor, month: Month) -> ClosedMonth:
    """Charges what is left of a month, reconciles it, and issues its statements. It cannot be undone."""
    end = month_end(month)
    if end > timezone.now():
        raise _refusal("month_not_over", f"{month.name} is not over.")
    if problems := metering_catch_up(end) or mismatches(recent=True):
        raise _refusal("books_do_not_reconcile", f"{month.name} cannot be closed. {problems[0]}")
    with transaction.atomic():
        lock(LEDGER)
        _require_next(month)
        settings = BillingSettings.current()
        terms = {field.name: getattr(settings, field.name) for field in Terms._meta.fields}
        totals, suffix = Overview(month).totals(), Installation.current().statement_suffix
        closing = ClosedMonth.objects.create(period=month, closed_by=str(actor), **terms)
        for number, organisation in enumerate(Organisation.objects.filter(pk__in=totals), 1):
            statement = Statement.objects.create(
                number=f"{month.label}-{number:04}{suffix}",
                closing=closing,
                organisation=organisation,
                organisation_name=organisation.name,
                showback=organisation.showback,
                total=totals[organisation.pk],
            )
            _announce(statement)
        audit_record(actor=actor, action="close", target=closing)
    return closing


def _announce(statement: Statement) -> None:
    organisation, month = statement.organisation, statement.month
    subject = f"The statement of {organisation.name} for {month.name} is ready"
    link = statement.get_absolute_url()
    notify(admins_of(organisation), topic="statement", subject=subject, link=link, key=statement.number)
    data = {"period": month.label, "organisation": organisation.slug, "statement": statement.number}
    data |= {"total": money_text(statement.total), "currency": statement.closing.currency}
    publish([Event("period.closed", organisation.pk, None, subject, data)])


def oldest_open() -> Month:
    """The month to close next."""
    first = LedgerLine.objects.filter(period__gt=last_closed() or 0).aggregate(first=Min("period"))["first"]
    current = current_month()
    return Month(min(first or current, current))


def _require_next(month: Month) -> None:
    if month <= (last_closed() or 0):
        raise _refusal("month_closed", f"{month.name} is already closed.")
    if (oldest := oldest_open()) < month:
        raise _refusal("earlier_month_open", f"Close {oldest.name} first.")


def _refusal(code: str, message: str) -> Refusal:
    return Refusal(code, message, status=409)


def ledger_catch_up(user: User, month: Month, until: datetime) -> None:
    """An open month is reported with its usage up to then, or not at all. Support reads it as last metered."""
    if month > (last_closed() or 0) and not is_restricted():
        organisations = Organisation.objects.for_user(user).values_list("pk", flat=True)
        if metering_catch_up(min(month_end(month), until), organisations):
            raise Refusal("metering_failed", "Usage could not be brought up to date. Try again.", status=503)
