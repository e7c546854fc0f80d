"""The menu, its tabs, and the rest of what `base.html` shows on every page."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from accounts.models import Installation, Notification, User
from accounts.uptime import is_stalled
from billing.models import BillingSettings
from common.compiled import compiled
from portal.web.addresses import path_to


def anyone(user: User) -> bool:
    return True


def finance(user: User) -> bool:
    return user.keeps_books


def operator(user: User) -> bool:
    return user.is_operator


def tenant_admin(user: User) -> bool:
    return user.is_operator or user.is_tenant_admin


class Page(NamedTuple):
    label: str
    name: str  # of its URL
    shown: Callable[[User], bool] = anyone


class Entry(NamedTuple):
    """A line of the menu. It leads to the first of its pages that the reader may see, and the others are tabs."""

    label: str
    icon: str
    pages: list[Page]


def _single(label: str, name: str, icon: str, shown: Callable[[User], bool] = anyone) -> Entry:
    return Entry(label, icon, [Page(label, name, shown)])


# A new page joins an entry as a tab.
MENU: dict[str, list[Entry]] = {
    "Compute": [
        _single("Home", "home", "home"),
        _single("Catalogue", "catalogue", "layout-grid"),
        Entry(
            "Orders",
            "list-details",
            [
                Page("Orders", "orders"),
                Page("Chains", "chains"),
                Page("Schedules", "schedules"),
                Page("Volumes", "volumes"),
            ],
        ),
        Entry("Calendar", "calendar", [Page("Calendar", "calendar"), Page("Rules", "rules")]),
    ],
    "Operations": [
        _single("Inbox", "inbox", "inbox", operator),
        Entry(
            "Fleet",
            "cpu",
            [
                Page("Fleet", "fleet", operator),
                Page("Hosts", "hosts", operator),
                Page("Supply", "supply", operator),
                Page("Set-up", "setup", operator),
            ],
        ),
        Entry("Queue", "clock", [Page("Queue", "queue", operator), Page("Quotas", "fleet-quotas", operator)]),
        Entry(
            "Planning",
            "chart-line",
            [Page("Planning", "planning", operator), Page("Workload", "workload", operator)],
        ),
        _single("Admin", "admin:index", "settings", operator),
    ],
    "Organisation": [
        Entry(
            "Projects",
            "folder",
            [
                Page("Projects", "projects"),
                Page("Quota requests", "quota-requests"),
                Page("Fair share", "shares"),
            ],
        ),
        _single("Manage", "tenants", "users", tenant_admin),
        Entry(
            "Reports",
            "chart-bar",
            [
                Page("Report", "costs"),
                Page("Saved", "reports"),
                Page("Right-sizing", "sizes"),
                Page("Ledger", "ledger"),
            ],
        ),
        Entry(
            "Billing",
            "wallet",
            [
                Page("Chargeback", "finance", finance),
                Page("Budgets", "budgets"),
                Page("Commitments", "commitments"),
                Page("Prices", "prices"),
            ],
        ),
        Entry(
            "API",
            "code",
            [
                Page("API tokens", "tokens"),
                Page("Webhooks", "webhooks", tenant_admin),
                Page("API reference", "api-reference"),
            ],
        ),
    ],
}


@dataclass
class Link:
    label: str
    url: str
    icon: str = ""
    is_current: bool = False


class Navigation(NamedTuple):
    sections: list[tuple[str, list[Link]]]
    tabs: list[Link]  # the pages of the current entry, if the reader is on one of them


def navigation_for(user: User, path: str) -> Navigation:
    sections: dict[str, list[Link]] = {}
    nearest, current, tabs = "", None, []
    for section, entries in MENU.items():
        for entry in entries:
            pages = [Link(page.label, path_to(page.name)) for page in entry.pages if page.shown(user)]
            if not pages:
                continue
            link = Link(entry.label, pages[0].url, entry.icon)
            sections.setdefault(section, []).append(link)
            for page in pages:
                page.is_current = path == page.url
                is_above = page.is_current or (page.url != "/" and path.startswith(page.url))
                if is_above and len(page.url) > len(nearest):
                    nearest, current, tabs = page.url, link, pages
    if current:
        current.is_current = True
    return Navigation(list(sections.items()), tabs if len(tabs) > 1 and nearest == path else [])


@compiled
def _unread(user: int) -> QuerySet[Any, int]:
    unread = Notification.objects.filter(user=user, read_at=None).order_by()
    return unread.values("user").annotate(count=Count("pk")).values_list("count", flat=True)


def _portal_state() -> dict[str, Any]:
    installation = Installation.current()
    return {"installation": installation, "is_stalled": is_stalled(installation, timezone.now())}


def shell(request: HttpRequest) -> dict[str, Any]:
    """Callables, so that a partial that shows none of it pays nothing."""
    user = getattr(request, "user", None)
    if not isinstance(user, User):
        return {}
    return {
        "navigation": cache(partial(navigation_for, user, request.path)),
        "portal_state": _portal_state,
        "currency": cache(lambda: BillingSettings.current().currency),
        "unread_notifications": lambda: sum(_unread(user.pk)),
    }
