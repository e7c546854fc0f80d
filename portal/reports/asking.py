"""Turns the parameters of a page or a route into a report's question, and serves its CSV."""

from contextlib import suppress
from datetime import date, datetime, timedelta

from django.http import HttpResponse, QueryDict
from django.utils.http import content_disposition_header

from accounts.models import User
from billing.exports import DIALECTS
from billing.models import BillingSettings
from common.errors import invalid
from common.times import OUT_OF_RANGE, YEARS
from scheduling.reports.periods import Period, period_between
from scheduling.reports.questions import Question, billing_today, question_of
from scheduling.reports.report import Report
from scheduling.reports.table import file_name, report_csv


def _day(query: QueryDict, name: str) -> date | None:
    """A date is included. A time stands for its day, but as `to` is excluded: midnight ends the day before."""
    if not (text := query.get(name)):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        forms = "a date such as 2027-03-15, or a time such as 2027-03-15T00:00:00Z (in an address, + is %2B)"
        raise invalid(name, f"{text[:40]!r} is not {forms}.") from None
    if moment.year not in YEARS:
        raise invalid(name, OUT_OF_RANGE)
    with suppress(ValueError):
        return date.fromisoformat(text)
    local = moment.astimezone(BillingSettings.current().zone) if moment.tzinfo else moment
    return (local - timedelta(microseconds=name == "to")).date()


def dates_asked(query: QueryDict) -> Period | None:
    """Without `to` it ends today, and without `from` it begins on the first of that month."""
    first, last = _day(query, "from"), _day(query, "to")
    if not (first or last):
        return None
    last = last or max(billing_today(), first or date.min)
    return period_between(first or last.replace(day=1), last)


def question_asked(query: QueryDict) -> Question:
    """`from` and `to` take the place of `period`. A page gives `by` once for each of its lists."""
    return question_of(
        period=dates_asked(query) or query.get("period", ""),
        by=",".join(filter(None, query.getlist("by"))),
        owner=query.get("owner", ""),
        where=query.getlist("where"),
        sort=query.get("sort", ""),
    )


def download(user: User, question: Question, dialect_name: str | None) -> HttpResponse:
    if not (dialect := DIALECTS.get(dialect_name or "plain")):
        raise invalid("dialect", f"Use one of {', '.join(DIALECTS)}.")
    report = Report(user, question, to_the_minute=True)
    return HttpResponse(
        "".join(report_csv(report, dialect)),
        content_type="text/csv; charset=utf-8",
        headers={
            "Content-Disposition": content_disposition_header(True, file_name(report)) or "",
            "Cache-Control": "private, no-store",
        },
    )
