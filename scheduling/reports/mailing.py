"""Mails the saved reports that are due. Each is worked out as it is sent, with its reader's rights of that moment."""

import logging
from datetime import date, timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from accounts.mail import address_of, mail_send
from accounts.models import User
from accounts.notifications import notify
from accounts.standby import is_on_standby
from billing.exports import DIALECTS
from catalogue.money import from_millionths
from common.errors import Refusal
from scheduling.models import SavedReport
from scheduling.reports.days import ONE_DAY
from scheduling.reports.figures import Figures
from scheduling.reports.report import Report
from scheduling.reports.saved import due_dates, question_saved
from scheduling.reports.table import file_name, report_csv

logger = logging.getLogger(__name__)

RETRY_AFTER = timedelta(minutes=15)
REPORTS_A_RUN = 50
MAX_LISTED = 20
TOPIC = "report"


def can_mail(user: User) -> bool:
    return bool(settings.EMAIL_HOST and user.email) and TOPIC not in user.muted_by_email


def reports_mail() -> None:
    """After an outage, only the latest that was due is sent."""
    if is_on_standby():
        return
    for mail, due_on in due_dates().items():
        is_free = Q(retry_at=None) | Q(retry_at__lte=timezone.now())
        due = SavedReport.objects.filter(is_free, mail=mail, mailed_on__lt=due_on, user__is_active=True)
        for pk in list(due.values_list("pk", flat=True)[:REPORTS_A_RUN]):
            # Claimed, so that two workers send it once. It counts as sent only when a server has taken it.
            if due.filter(pk=pk).update(retry_at=timezone.now() + RETRY_AFTER):
                claimed = SavedReport.objects.filter(pk=pk, mail=mail)
                try:
                    if all(_send(saved, due_on) for saved in claimed.select_related("user")):
                        claimed.update(mailed_on=due_on, retry_at=None)
                except Exception:  # one report holds up no other
                    logger.exception("Saved report %s was not sent, and will be tried again.", pk)


def _send(saved: SavedReport, due_on: date) -> bool:
    # This week, month or year is the one that has just had its last day counted.
    question = question_saved(saved, due_on - ONE_DAY if saved.period.startswith("this-") else due_on)
    user, link = saved.user, f"/costs/?{question.query()}"
    subject, key = f"Report {saved.slug}: {question.period.name}", f"report:{saved.pk}:{due_on}"
    if not can_mail(user):
        notify(
            [user], topic=TOPIC, subject=subject, link=link if len(link) <= 300 else "/costs/saved/", key=key
        )
        return True
    try:
        report = Report(user, question, to_the_minute=True)
        body, table = _body(report, link), "".join(report_csv(report, DIALECTS["excel"]))
    except Refusal as refusal:
        if refusal.status >= 500:
            return False
        why = f"You can no longer see {saved.owner}." if refusal.code == "not_found" else refusal.message
        subject = f"Your report {saved.slug} could not be made"
        notify([user], topic=TOPIC, subject=subject, body=why, link="/costs/saved/", key=key)
        return True
    return mail_send(to=user.email, subject=subject, body=body, tables={file_name(report, saved.slug): table})


def _number(millionths: int | None) -> str:
    return f"{from_millionths(millionths or 0):,.1f}"


def _use(report: Report, figures: Figures) -> str:
    parts = [f"{_number(figures.allocated_gpu_hours)} GPU-hours allocated"]
    if figures.measured:
        parts.append(f"{_number(figures.idle_gpu_hours)} idle, for {report.terms.money(figures.idle_worth)}")
    if figures.unmeasured_gpu_hours:
        parts.append(f"{_number(figures.unmeasured_gpu_hours)} not measured")
    return f"{report.terms.money(figures.amount)}; {'; '.join(parts)}"


def _body(report: Report, link: str) -> str:
    question, groups = report.question, report.groups
    scope = ", ".join(filter(None, [question.owner, *question.conditions])) or "All that you may see"
    lines = [f"{scope}, by {' and '.join(question.by)}.", f"In all: {_use(report, report.total)}", ""]
    lines += [
        f"{', '.join(name or '(none)' for name in group.names)}: {_use(report, group.figures)}"
        for group in groups[:MAX_LISTED]
    ]
    more = f"There are {len(groups) - MAX_LISTED:,} more rows. " if len(groups) > MAX_LISTED else ""
    lines += ["", f"{more}The attached file has every figure. {address_of(link)}".strip(), "", "-- "]
    lines.append(f"Change or stop this mail under Reports, Saved. {address_of('/costs/saved/')}".strip())
    return "\n".join(lines)
