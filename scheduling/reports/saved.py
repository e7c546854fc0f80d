"""Saves and deletes a person's reports."""

from datetime import date, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.audit import Actor, delete_audited
from accounts.members import tenant_named
from accounts.models import User
from accounts.tokens import require_unscoped
from billing.models import BillingSettings
from catalogue.saving import require_valid, save_audited, stored_twin
from common.errors import Refusal, invalid
from scheduling.models import SavedReport
from scheduling.reports.periods import NAMED, week_of
from scheduling.reports.questions import Question, question_of

Mail = SavedReport.Mail

MAX_REPORTS = 50
# After midnight, so that the period's last hour is metered and its telemetry has arrived.
SENT_AT = timedelta(hours=6)


def reports_of(user: User) -> QuerySet[SavedReport]:
    """A token for one project has none, since a report can name others."""
    return SavedReport.objects.none() if user.only_project else SavedReport.objects.filter(user=user)


def question_saved(report: SavedReport, today: date | None = None) -> Question:
    return question_of(
        period=report.period,
        by=report.by,
        owner=report.owner,
        where=report.where,
        sort=report.sort,
        today=today,
    )


def page_address(report: SavedReport) -> str:
    return f"/costs/?{question_saved(report).query(report.period)}"


def due_dates() -> dict[str, date]:
    """The latest date on which each kind of mail was due."""
    today = (timezone.localtime(timezone=BillingSettings.current().zone) - SENT_AT).date()
    return {Mail.WEEKLY: week_of(today).first, Mail.MONTHLY: today.replace(day=1)}


@transaction.atomic
def report_save(*, actor: Actor, report: SavedReport) -> bool:
    """Whether anything changed. Its first mail is the next that is due."""
    require_unscoped(actor)
    user = User.objects.select_for_update(no_key=True).get(pk=report.user_id)
    require_valid(report)
    question, stored = question_saved(report), stored_twin(report)
    report.by, report.where = ",".join(question.by), question.conditions
    # One whose owner its user no longer sees can still be changed in other ways.
    if report.owner and not (stored and stored.owner == report.owner):
        tenant_named(user, report.owner, field="owner")
    if report.mail != Mail.NEVER and report.period not in NAMED:
        raise invalid(
            "period", f"Fixed dates would be mailed again and again. Use one of {', '.join(NAMED)}."
        )
    if not stored and user.reports.count() >= MAX_REPORTS:
        raise Refusal("too_many", f"A person can have {MAX_REPORTS} saved reports.", status=409)
    if stored and stored.mail == report.mail:
        report.mailed_on, report.retry_at = stored.mailed_on, stored.retry_at
    else:
        report.mailed_on, report.retry_at = due_dates().get(report.mail), None
    return save_audited(report, actor)


@transaction.atomic
def report_delete(*, actor: Actor, report: SavedReport) -> None:
    require_unscoped(actor)
    delete_audited(report, actor)
