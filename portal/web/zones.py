"""The time zone of a page: its reader's, or on pages about prices and terms the billing zone."""

from zoneinfo import ZoneInfo

from django.http import HttpRequest
from django.utils import timezone

from accounts.models import User
from billing.models import BillingSettings
from common.times import known_zones

ZONE_COOKIE = "berth_zone"
# How the names of those pages begin. A price from 1 January must begin with January's statement, whoever sets it.
IN_BILLING_ZONE = (
    *("price", "commitment", "bundle", "quota-request", "discount", "budget"),
    *("admin:catalogue_price_", "admin:billing_commitment_", "admin:billing_bundle_"),
    *("admin:scheduling_quotarequest_", "admin:billing_budget_"),
)


def reader_zone(request: HttpRequest) -> ZoneInfo | None:
    """The browser's is remembered, for mail."""
    user, browser = request.user, request.COOKIES.get(ZONE_COOKIE, "")
    browser = browser if browser in known_zones() else ""
    if not isinstance(user, User):
        return ZoneInfo(browser) if browser else None
    if browser and browser != user.browser_zone:
        user.browser_zone = browser
        user.save(update_fields=["browser_zone"])
    return user.zone


def billing_zone_activate(request: HttpRequest) -> None:
    if request.resolver_match and request.resolver_match.view_name.startswith(IN_BILLING_ZONE):
        timezone.activate(BillingSettings.current().zone)
