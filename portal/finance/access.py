"""Scopes the books to what a user may read, and serves chargeback downloads to pages and REST."""

from collections.abc import Mapping

from django.db.models import QuerySet
from django.http import Http404, StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from accounts.members import manages, tenant_named
from accounts.models import Action, Organisation, Project, Tenant, User
from billing.closing import ledger_catch_up
from billing.exports import DIALECTS, FILES
from billing.models import Item
from billing.models.ledger import charged_within
from billing.months import Month
from billing.summary import Books
from common.errors import forbidden, invalid

FILTERS = ("organisation", "project", "cost_centre")


def export_action(user: User) -> Action:
    """Any member sees costs. Files and statements are for finance and for a tenant's admins."""
    return Action.VIEW if user.keeps_books else Action.MANAGE


def may_export(user: User) -> bool:
    return user.keeps_books or Project.objects.for_user(user, Action.MANAGE).exists()


def owner_names(user: User, action: Action) -> list[str]:
    """As `research` and `research/vision`."""
    slugs = Organisation.objects.for_user(user, action).values_list("slug", flat=True)
    return sorted([*slugs, *Project.objects.for_user(user, action).order_by().paths()])


def owner_named(user: User, name: str) -> Tenant:
    """A tenant whose money this person manages."""
    owner = tenant_named(user, name, field="owner")
    if not (user.keeps_books or manages(user, owner)):
        raise forbidden(f"You are not an admin of {name}.")
    return owner


def items_for(user: User, filters: Mapping[str, str], action: Action = Action.VIEW) -> QuerySet[Item]:
    items = Item.objects.for_user(user, action)
    if slug := filters.get("organisation"):
        organisation = Organisation.objects.for_user(user).filter(slug=slug).first()
        if not organisation:
            raise Http404("There is no such organisation.")
        items = items.filter(organisation=organisation)
    if path := filters.get("project"):
        project = Project.objects.for_user(user, action).at_path(path).first()
        if not project:
            raise Http404("There is no such project.")
        items = items.filter(charged_within(project.pk))
    if cost_centre := filters.get("cost_centre"):
        items = items.filter(cost_centre=cost_centre)
    return items


def download(user: User, period: str, name: str, query: Mapping[str, str]) -> StreamingHttpResponse:
    if name not in FILES:
        raise Http404(f"The files are {', '.join(f'{name}.csv' for name in FILES)}.")
    if not may_export(user):
        raise forbidden("Exports are for finance staff, and for the admins of an organisation or project.")
    month = Month.parse(period)
    # A mistyped filter must not give the whole month.
    if unknown := sorted(query.keys() - {*FILTERS, "dialect"}):
        raise invalid(unknown[0][:50], f"There is no such filter. Use {', '.join(FILTERS)} or dialect.")
    dialect = DIALECTS.get(query.get("dialect") or "plain")
    if not dialect:
        raise invalid("dialect", f"Use one of {', '.join(DIALECTS)}.")
    items = items_for(user, query, export_action(user))
    ledger_catch_up(user, month, timezone.now())
    narrowed = [
        slugify(query[each].replace("/", "_"), allow_unicode=True) for each in FILTERS if query.get(each)
    ]
    filename = "-".join(["berth", month.label, *narrowed, name])
    return StreamingHttpResponse(
        FILES[name](Books(month, items), dialect),
        content_type="text/csv; charset=utf-8",
        headers={
            "Content-Disposition": content_disposition_header(True, f"{filename}.csv") or "",
            "Cache-Control": "private, no-store",
        },
    )
