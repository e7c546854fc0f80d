"""A report's question: its dates, groupings and conditions, as pages, routes and saved reports give them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from urllib.parse import urlencode

from django.utils import timezone

from billing.models import BillingSettings
from common.errors import invalid
from common.text import storable
from scheduling.reports.figures import MEASURES
from scheduling.reports.groupings import grouping_name
from scheduling.reports.periods import Period, period_named

MAX_GROUPINGS = 4
MAX_CONDITIONS = 10
MAX_CONDITION_LENGTH = 300
DEFAULT_BY, DEFAULT_PERIOD, DEFAULT_SORT = "project", "this-month", "cost"


@dataclass(frozen=True)
class Question:
    period: Period
    by: tuple[str, ...] = (DEFAULT_BY,)
    owner: str = ""  # an organisation, or a project with those below it
    where: tuple[tuple[str, str], ...] = ()
    sort: str = DEFAULT_SORT

    @property
    def conditions(self) -> list[str]:
        return [f"{name}={key}" for name, key in self.where]

    def query(self, period: str = "") -> str:
        """For an address. `period` is another name for its own, such as last-week."""
        given = {"period": period or self.period.label, "by": ",".join(self.by), "owner": self.owner}
        given["sort"] = "" if self.sort == DEFAULT_SORT else self.sort
        pairs = [*given.items(), *(("where", each) for each in self.conditions)]
        return urlencode([(name, value) for name, value in pairs if value], safe=",:/")


def billing_today() -> date:
    return timezone.localdate(timezone=BillingSettings.current().zone)


def question_of(
    *,
    period: str | Period = "",
    by: str = "",
    owner: str = "",
    where: Iterable[str] = (),
    sort: str = "",
    today: date | None = None,
) -> Question:
    if isinstance(period, str):
        period = period_named(period or DEFAULT_PERIOD, today or billing_today())
    names = dict.fromkeys(grouping_name(each.strip(), "by") for each in (by or DEFAULT_BY).split(","))
    if len(names) > MAX_GROUPINGS:
        raise invalid("by", f"Give at most {MAX_GROUPINGS} groupings.")
    conditions = dict.fromkeys(map(_condition, where))
    if len(conditions) > MAX_CONDITIONS:
        raise invalid("where", f"Give at most {MAX_CONDITIONS} conditions.")
    if sort and sort not in MEASURES:
        raise invalid("sort", f"Use one of {', '.join(MEASURES)}.")
    return Question(period, tuple(names), storable(owner), tuple(conditions), sort or DEFAULT_SORT)


def _condition(text: str) -> tuple[str, str]:
    name, equals, key = text.partition("=")
    # Not `isprintable`: a cost centre that was pasted in can hold a no-break space.
    if not equals or storable(text) != text or "\n" in text or len(text) > MAX_CONDITION_LENGTH:
        raise invalid("where", "Write a condition as user=ann or tag:grant=g-17. With user= it is nobody's.")
    name = grouping_name(name, "where")
    if name in ("department", "order"):
        instead = "Name it as the owner." if name == "department" else "Its own page has its cost."
        raise invalid("where", f"A condition cannot name one {name}. {instead}")
    return name, key
