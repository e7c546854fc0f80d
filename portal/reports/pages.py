"""The report's page, with its chart and drill-down, and the page of right-sizing advice."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.contrib.auth.decorators import login_required
from django.db.models import F, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone

from accounts.members import tenant_named
from accounts.models import Action, Organisation, Project
from accounts.models.tenants import covering
from accounts.models.tree import within
from billing.exports import DIALECTS
from billing.ledger import last_closed
from billing.summary import Books
from common.errors import Refusal
from portal.finance.access import export_action, may_export, owner_names
from portal.reports.asking import download, question_asked
from portal.web.guards import PageRequest, operator_required
from portal.web.paging import paginate
from scheduling.models import Order, Pool, Quota
from scheduling.reports.chart import chart_of
from scheduling.reports.figures import MEASURES
from scheduling.reports.groupings import NAMES, TAG, heading_of
from scheduling.reports.periods import NAMED, Period, month_of
from scheduling.reports.questions import DEFAULT_PERIOD, Question, billing_today, question_of
from scheduling.reports.report import Group, Report
from scheduling.telemetry.advice import advice_for

ROWS = 25
MAX_STATEMENTS = 12  # with more, the chargeback page is where to look
MAX_ADVICE = 50
NONE = "(none)"
# What a row leads to. Any other leads to its orders.
NEXT = {"organisation": "department", "department": "department", "project": "user"}


def _label(group: Group) -> str:
    return ", ".join(name or NONE for name in group.names)


def _narrowed(question: Question, group: Group) -> Question:
    """To one row, and grouped one step further down."""
    owner, where = question.owner, dict(question.where)
    by = NEXT.get(question.by[-1], "order")
    for name, key in zip(question.by, group.keys, strict=True):
        if name == "department" and (key == owner or "/" not in key):  # its own, not those below it
            where["project"], by = key, "user" if by == "department" else by
        elif name == "department" or (name == "organisation" and not owner):
            owner = key
        elif name != "organisation":
            where[name] = key
    return replace(question, by=(by,), owner=owner, where=tuple(where.items()))


def _without(question: Question, condition: tuple[str, str]) -> Question:
    return replace(question, where=tuple(each for each in question.where if each != condition))


def _rows(
    question: Question, groups: Iterable[Group], period: str, orders: dict[int, Order]
) -> list[dict[str, Any]]:
    rows = []
    for group in groups:
        row: dict[str, Any] = {"label": _label(group), "figures": group.figures}
        if "order" not in question.by:
            inside = _narrowed(question, group)
            row["url"] = f"?{inside.query(period)}"
            row["orders_url"] = f"?{replace(inside, by=('order',)).query(period)}"
        elif (key := group.keys[question.by.index("order")]).isdigit():
            row["url"], row["lines_url"] = f"/orders/{key}/", f"{reverse('ledger')}?order={key}"
            row["note"] = orders[int(key)].name if int(key) in orders else ""
        elif number := key.partition("-")[2]:
            row["url"], row["lines_url"] = (
                f"/reservations/{number}/",
                f"{reverse('ledger')}?reservation={number}",
            )
        else:
            row["note"] = "Commitments, bundles, credits and the like"
        rows.append(row)
    return rows


def _period_name(request: PageRequest, period: Period) -> str:
    """The form sends its dates too. While they are the named period's, links and saved reports keep the name."""
    name = request.GET.get("period") or DEFAULT_PERIOD
    return name if name in NAMED and NAMED[name](billing_today()) == period else period.label


def _books(request: PageRequest, report: Report) -> dict[str, Any]:
    """For a report on one month: its statements and files."""
    user, month = request.user, report.question.period.month
    if not (month and may_export(user)):
        return {}
    books, action = Books(month), export_action(user)
    charged = report.rows.for_user(user, action).exclude(amount=0)  # type: ignore[attr-defined]
    owners = list(charged.values_list("organisation__slug", "project__slug", "cost_centre").distinct())
    slugs = {organisation for organisation, _, _ in owners}
    linked = Organisation.objects.for_user(user, action).filter(
        slug__in=slugs if len(slugs) <= MAX_STATEMENTS else ()
    )
    return {
        "month": month,
        "books": books,
        "statements": [(each, books.statements.get(each.pk)) for each in linked],
        "dialects": DIALECTS,
        "export_organisations": sorted(slugs),
        "export_projects": sorted(
            {f"{organisation}/{project}" for organisation, project, _ in owners if project}
        ),
        "export_cost_centres": sorted({cost_centre for _, _, cost_centre in owners} - {""}),
    }


def _answer(request: PageRequest, question: Question, period: str) -> dict[str, Any]:
    report = Report(request.user, question)
    page, orders = paginate(request, report.groups, ROWS), {}
    if "order" in question.by:
        keys = (group.keys[question.by.index("order")] for group in page)
        orders = (
            Order.objects.for_user(request.user).only("name").in_bulk([key for key in keys if key.isdigit()])
        )
    return _books(request, report) | {
        "total": report.total,
        "forecast": report.forecast(),
        "before": report.amount_in(question.period.previous),
        "chart": chart_of(report, _label),
        "page": page,
        "rows": _rows(question, page, period, orders),
        "tags": [f"{TAG}{name}" for name in report.tag_names()],
        "zone": report.terms.time_zone,
        "is_closed": month_of(question.period.last) <= (last_closed() or 0),
    }


@login_required
def report(request: PageRequest) -> HttpResponse:
    question, status = question_of(), 200
    context: dict[str, Any] = {}
    try:
        question = question_asked(request.GET)
        context = _answer(request, question, _period_name(request, question.period))
    except Refusal as refusal:
        if refusal.status == 404:
            raise
        context["problem"], status = refusal.message, refusal.status
    period = _period_name(request, question.period)
    choices = dict.fromkeys([*NAMES, *context.get("tags", ()), *question.by])
    context |= {
        "question": question,
        "period": period,
        "query": question.query(period),
        "periods": [(name, name.replace("-", " ").capitalize(), question.query(name)) for name in NAMED],
        "owners": owner_names(request.user, Action.VIEW),
        "groupings": [(name, heading_of(name)) for name in choices],
        "chosen": [*question.by, ""][: max(len(question.by), 2)],
        "heading": ", ".join(map(heading_of, question.by)),
        "conditions": [
            (heading_of(name), key or NONE, _without(question, (name, key)).query(period))
            for name, key in question.where
        ],
        "measures": MEASURES,
        "measure": MEASURES[question.sort],
    }
    return render(request, "reports/report.html", context, status=status)


@login_required
def report_file(request: PageRequest) -> HttpResponse:
    return download(request.user, question_asked(request.GET), request.GET.get("dialect"))


@login_required
def sizes(request: PageRequest) -> HttpResponse:
    user, name = request.user, request.GET.get("owner", "")
    orders = Order.objects.for_user(user)
    lowered = Quota.objects.for_user(user).filter(elastic_gpus__lt=F("gpus"))
    if owner := tenant_named(user, name, field="owner") if name else None:
        orders = orders.filter(
            within(owner.pk) if isinstance(owner, Project) else Q(project__organisation=owner)
        )
        lowered = lowered.filter(covering(owner) if isinstance(owner, Project) else Q(organisation=owner))
    context = {
        "owner": name,
        "owners": owner_names(user, Action.VIEW),
        "advice": advice_for(orders, timezone.now())[:MAX_ADVICE],
        "lowered": lowered.select_related("organisation", "project__organisation", "gpu_model")[:MAX_ADVICE],
    }
    return render(request, "reports/sizes.html", context)


def _use_report(request: PageRequest, **asked: Any) -> HttpResponse:
    hours, today = request.GET.get("hours", ""), billing_today()
    days = -(-int(hours) // 24) if hours.isdecimal() and len(hours) < 6 else 1
    question = question_of(period=Period(today - timedelta(days=days), today), sort="idle", **asked)
    return redirect(f"{reverse('costs')}?{question.query()}")


@login_required
def project_use(request: PageRequest) -> HttpResponse:
    """Bookmarks and stored notifications lead here, and to the next."""
    if path := request.GET.get("project", ""):
        get_object_or_404(Project.objects.for_user(request.user).at_path(path))
    return _use_report(request, owner=path)


@operator_required
def pool_use(request: PageRequest) -> HttpResponse:
    if slug := request.GET.get("pool"):
        return redirect("fleet-pool", get_object_or_404(Pool, slug=slug).slug)
    return _use_report(request, by="site,model")
