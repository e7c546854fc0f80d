"""Answers a question from the daily sums, with only the rows that its reader may see."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, reduce
from operator import and_, attrgetter
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet, Sum
from django.utils import timezone

from accounts.members import tenant_named
from accounts.models import Project, User
from billing.closing import ledger_catch_up
from billing.models import BillingSettings
from billing.models.ledger import charged_within
from billing.months import to_seconds
from billing.spend import forecast
from catalogue.money import CENT, round_to_cents
from common.errors import Refusal
from scheduling.models import OrderDay, TenantDay
from scheduling.models.reports import SUMS
from scheduling.reports.days import ONE_DAY, Joined, midnight_s
from scheduling.reports.figures import MEASURES, Figures
from scheduling.reports.groupings import Grouping, Tenants, grouping_for
from scheduling.reports.periods import Period, month_of
from scheduling.reports.questions import Question, billing_today
from scheduling.reports.summing import require_sums_in_reach, sums_refresh

MAX_ROWS = 50_000
MAX_TAG_SETS = 2000
# Each row of a statement lies in one group of these.
ON_STATEMENTS = ("organisation", "project", "cost_centre", "service", "site", "model", "plan")


class Group(NamedTuple):
    keys: tuple[str, ...]
    names: tuple[str, ...]
    figures: Figures

    @property
    def name(self) -> str:
        return ", ".join(self.names)


class Report:
    def __init__(self, user: User, question: Question, *, to_the_minute: bool = False) -> None:
        """`to_the_minute` first charges running work, which the ledger otherwise has up to the last full hour."""
        self.question, self.terms = question, BillingSettings.current()
        self.owner = tenant_named(user, question.owner, field="owner") if question.owner else None
        require_sums_in_reach()  # before its own charges, or a busy fleet's would refuse every report
        if to_the_minute:  # not to the second, since each catching up adds a line for everything that runs
            month = month_of(min(question.period.last, billing_today()))
            ledger_catch_up(user, month, timezone.now().replace(second=0, microsecond=0))
        sums_refresh()
        tenants = Tenants(user, self.owner)
        self.groupings = [grouping_for(name, tenants) for name in question.by]
        rows: QuerySet[Any] = (OrderDay if "order" in question.by else TenantDay).objects.for_user(user)
        if isinstance(self.owner, Project):
            rows = rows.filter(charged_within(self.owner.pk), organisation=self.owner.organisation_id)
        elif self.owner:
            rows = rows.filter(organisation=self.owner)
        self._any_day = rows.filter(
            *(grouping_for(name, tenants).having(key) for name, key in question.where)
        )
        self.rows = self._any_day.filter(day__range=question.period)

    @cached_property
    def _found(self) -> dict[tuple[str, ...], list[tuple[Any, ...]]]:
        """By key: the values of the groupings' columns, then the sums, then the waits."""
        columns = [column for grouping in self.groupings for column in grouping.columns()]
        named = {
            f"by_{at}": F(column) if isinstance(column, str) else column for at, column in enumerate(columns)
        }
        sums = self.rows.values(**named).annotate(*map(Sum, SUMS), all_waits=Joined("waits"))
        rows = list(sums.values_list(*named, *(f"{name}__sum" for name in SUMS), "all_waits")[: MAX_ROWS + 1])
        if len(rows) > MAX_ROWS:
            message = f"This report has over {MAX_ROWS:,} rows. Choose fewer days or groupings, or narrow it."
            raise Refusal("too_many", message, field="by")
        found, parts = defaultdict(list), list(self._parts())
        for row in rows:
            if any(row[len(columns) :]):  # a charge and its reversal leave nothing
                found[tuple(grouping.key(row[part]) for grouping, part in parts)].append(row)
        return found

    def _parts(self) -> Iterator[tuple[Grouping, slice]]:
        at = 0
        for grouping in self.groupings:
            width = len(grouping.columns())
            yield grouping, slice(at, at + width)
            at += width

    @cached_property
    def groups(self) -> list[Group]:
        """The largest first. Their amounts are whole cents, which add up to the total."""
        groups = [
            Group(
                keys,
                tuple(grouping.label(key) for grouping, key in zip(self.groupings, keys, strict=True)),
                Figures(
                    [row[-len(SUMS) - 1 : -1] for row in rows],
                    [row[-1] for row in rows],
                ),
            )
            for keys, rows in self._found.items()
        ]
        self._round(groups)
        size = MEASURES[self.question.sort].of
        return sorted(groups, key=lambda group: (-size(group.figures), -group.figures.amount, group.keys))

    def _round(self, groups: list[Group]) -> None:
        """Rounds the running total. Groups that share a statement's rows are neighbours, and so keep their sum."""
        by = self.question.by
        order = sorted(range(len(by)), key=lambda at: (*ON_STATEMENTS, by[at]).index(by[at]))
        exact = given = 0
        for group in sorted(groups, key=lambda group: [group.keys[at] for at in order]):
            exact += group.figures.amount
            rounded = (exact + CENT // 2) // CENT * CENT
            group.figures.amount, given = rounded - given, rounded

    @cached_property
    def total(self) -> Figures:
        each = [group.figures for group in self.groups]
        return Figures(list(map(attrgetter(*SUMS), each)), [figures.waits_text for figures in each])

    def rows_of(self, group: Group) -> Q:
        found = self._found[group.keys]
        return reduce(
            and_,
            (
                grouping.rows_of(key, [row[part] for row in found])
                for (grouping, part), key in zip(self._parts(), group.keys, strict=True)
            ),
        )

    def amount_in(self, period: Period) -> int:
        rows = self._any_day.filter(day__range=period)
        return round_to_cents(rows.aggregate(all=Sum("amount", default=0))["all"])

    def forecast(self) -> int | None:
        """For a period that is under way, at its pace so far."""
        (first, last), zone, now_s = self.question.period, self.terms.zone, to_seconds(timezone.now())
        start_s, end_s = midnight_s(first, zone), midnight_s(last + ONE_DAY, zone)
        return (
            forecast(self.total.amount, self.total.steady, start_s, end_s, now_s) if now_s < end_s else None
        )

    def tag_names(self) -> list[str]:
        """Those in use, as far as a sample shows them."""
        sets = self.rows.exclude(tags="").values_list("tags", flat=True).distinct()[:MAX_TAG_SETS]
        return sorted({tag.partition("=")[0] for tags in sets for tag in tags.split("\n")[1:-1]})
