"""A month's costs, grouped as the cost page and its REST route show them."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from accounts.models import User
from billing.models import Item
from billing.months import Month
from billing.spend import Overview
from billing.summary import plan_of
from portal.finance.access import items_for

GROUPS: dict[str, Callable[[Item], str]] = {
    "project": lambda item: item.project_path or item.organisation_slug,
    "service": lambda item: item.service_name,
    "plan": lambda item: (plan_of(item) or item.service_name).capitalize(),
}


class Group(NamedTuple):
    name: str
    gpu_hours: int  # in millionths
    amount: int


def overview_for(user: User, month: Month, owner: str = "") -> Overview:
    """`owner` is an organisation or a project. Without one, it is all that the user may see."""
    if user.keeps_books and not owner:
        return Overview(month)
    return Overview(month, items_for(user, {"project" if "/" in owner else "organisation": owner}))


def groups_of(books: Overview, by: str) -> list[Group]:
    """The costliest first."""
    amounts: Counter[str] = Counter()
    hours: Counter[str] = Counter()
    for row in books.rows:
        name = GROUPS[by](row.item)
        amounts[name] += row.amount
        hours[name] += row.quantity if row.key.unit == "GPU-Hours" else 0
    return [Group(name, hours[name], amount) for name, amount in amounts.most_common()]
