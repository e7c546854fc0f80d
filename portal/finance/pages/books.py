"""Pages for finance's month, statements, the ledger, credits and downloads."""

from collections import Counter
from itertools import groupby
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Count, QuerySet, Sum
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from accounts.models import Organisation, User
from billing.accrual import metering_catch_up
from billing.closing import current_month, month_close, month_end, oldest_open
from billing.exports import DIALECTS
from billing.health import accounting_problems
from billing.ledger import last_closed
from billing.models import Charge, Item, LedgerLine, MonthTotal, TaskStatus
from billing.months import Month
from billing.spend import Overview
from billing.summary import BY_HAND, Books, rounding_of, unit_of
from billing.units import UNITS
from catalogue.money import MILLION, divide, round_to_cents
from common.related import with_related
from portal.finance.access import download, export_action
from portal.web.guards import PageRequest, finance_required
from portal.web.paging import paginate

MAX_ITEMS_NAMED = 2000


def month_context(request: PageRequest) -> dict[str, Any]:
    current = current_month()
    month = Month.parse(request.GET["period"]) if request.GET.get("period") else current
    lines = LedgerLine.objects.order_by("period").values_list("period", flat=True)
    first = min(lines.first() or current, month)
    months = [max(current, month)]
    while months[-1] > first:
        months.append(months[-1].previous)
    return {"month": month, "months": months, "is_current": month == current}


def export_context(books: Books) -> dict[str, Any]:
    keys = [row.key for row in books.rows]
    return {
        "dialects": DIALECTS,
        "export_organisations": sorted({key.organisation for key in keys}),
        "export_projects": sorted({key.project for key in keys} - {""}),
        "export_cost_centres": sorted({key.cost_centre for key in keys} - {""}),
    }


@finance_required
def finance(request: PageRequest) -> HttpResponse:
    context = month_context(request)
    month = context["month"]
    if (last_closed() or 0) < month < current_month():  # what is reviewed is what closing will issue
        metering_catch_up(month_end(month))
    books = Overview(month)
    totals = books.totals()
    unused: Counter[int] = Counter()
    adjusted: Counter[int] = Counter()
    for row in books.rows:
        if row.key.is_late or row.item.charge in BY_HAND:
            adjusted[row.item.organisation_id] += row.amount
        elif row.item.charge in (Charge.COMMITMENT_UNUSED, Charge.HOLD_UNUSED):
            unused[row.item.organisation_id] += row.amount
    before = Overview(month.previous).totals()
    tenants, posted = [], 0
    for organisation in Organisation.objects.filter(pk__in=totals):
        pk, issued = organisation.pk, books.statements.get(organisation.pk)
        amounts = {
            "total": totals[pk],
            "unused": unused[pk],
            "adjusted": adjusted[pk],
            "before": before.get(pk),
        }
        showback = (issued or organisation).showback
        posted += 0 if showback else totals[pk]
        tenants.append({"organisation": organisation, "statement": issued, "showback": showback, **amounts})
    oldest = oldest_open()
    context |= export_context(books) | {
        "books": books,
        "page": paginate(request, tenants, 25),
        "total": sum(totals.values()),
        "rounding": rounding_of(books.rows),
        "posted": posted,
        "unused": unused.total(),
        "adjusted": adjusted.total(),
        "to_close": oldest if oldest < current_month() else None,
        "problems": accounting_problems(),
        "tasks": TaskStatus.objects.order_by("name"),
    }
    return render(request, "finance/month.html", context)


@require_POST
@finance_required
def close(request: PageRequest, period: str) -> HttpResponse:
    month = Month.parse(period)
    month_close(actor=request.user, month=month)
    messages.success(request, f"{month.name} is closed, and its statements are issued.")
    return redirect(f"{reverse('finance')}?period={month.label}")


@login_required
def export(request: PageRequest, period: str, name: str) -> StreamingHttpResponse:
    return download(request.user, period, name, request.GET.dict())


@login_required
def statement(request: PageRequest, period: str, slug: str) -> HttpResponse:
    user = request.user
    organisation = get_object_or_404(Organisation.objects.for_user(user, export_action(user)), slug=slug)
    books = Overview(Month.parse(period), Item.objects.for_user(user).filter(organisation=organisation))
    sections, explanations = [], books.explanations()
    for (_, project, cost_centre), grouped in groupby(books.rows, key=lambda row: row.key[:3]):
        rows = list(grouped)
        total = sum(row.amount for row in rows)
        explained = [(row, explanations.get(row.key, [])) for row in rows]
        sections.append({"project": project, "cost_centre": cost_centre, "rows": explained, "total": total})
    issued = books.statements.get(organisation.pk)
    context = {
        "books": books,
        "organisation": organisation,
        "statement": issued,
        "showback": (issued or organisation).showback,
        "sections": sections,
        "total": sum(row.amount for row in books.rows),
        "rounding": rounding_of(books.rows),
    }
    return render(request, "finance/statement.html", context)


def _numbers(text: str) -> list[int]:
    parts = text.split(",")
    if len(parts) > 500 or not all(part.isascii() and part.isdigit() and len(part) < 19 for part in parts):
        raise Http404
    return list(map(int, parts))


def _rounding(month: Month, totals: QuerySet[MonthTotal]) -> int:
    """Of the rows of statements that these totals make up."""
    shown = set(totals.values_list("item", "is_late"))
    books = Overview(month, Item.objects.filter(pk__in=totals.values("item")))
    return rounding_of([row for row in books.rows if (row.item.pk, row.key.is_late) in shown])


def _lines_for(user: User) -> QuerySet[LedgerLine]:
    """A tenant's items are read first. Not knowing them, the database reads every line."""
    lines = LedgerLine.objects.for_user(user)
    if not lines.query.has_filters():
        return lines
    ids = list(Item.objects.for_user(user).order_by().values_list("pk", flat=True)[: MAX_ITEMS_NAMED + 1])
    return LedgerLine.objects.filter(item__in=ids) if len(ids) <= MAX_ITEMS_NAMED else lines


@login_required
def ledger(request: PageRequest) -> HttpResponse:
    query = request.GET
    month = Month.parse(query["period"]) if query.get("period") else None
    of_totals: dict[str, Any] = {"period": month} if month else {}
    if query.get("late"):
        of_totals["is_late"] = query["late"] == "1"
    if query.get("items"):
        of_totals["item__in"] = _numbers(query["items"])
    narrowing = {"order": "order_id__in", "reservation": "reservation_id__in", "line": "pk__in"}
    of_lines = {lookup: _numbers(query[name]) for name, lookup in narrowing.items() if query.get(name)}
    lines = _lines_for(request.user).filter(**of_totals, **of_lines)
    totals = MonthTotal.objects.for_user(request.user).filter(**of_totals)
    if of_lines:
        count, total = lines.aggregate(count=Count("pk"), total=Sum("amount", default=0)).values()
    else:
        count, total = totals.aggregate(
            count=Sum("lines", default=0), total=Sum("amount", default=0)
        ).values()
    page = paginate(request, with_related(lines.order_by("-pk"), "item"), count=count)
    rows = [
        (line, divide(line.quantity * MILLION, UNITS[line.item.meter].steps), unit_of(line.item))
        for line in page
    ]
    rounding = _rounding(month, totals) if month and not of_lines else 0
    context = {
        "page": page,
        "rows": rows,
        "month": month,
        "total": total,
        "rounding": rounding,
        "rounded": round_to_cents(total) + rounding,
        "may_credit": request.user.keeps_books,
    }
    return render(request, "finance/ledger.html", context)
