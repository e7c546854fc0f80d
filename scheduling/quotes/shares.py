"""A user's rows of the fair-share table. None names another tenant."""

from dataclasses import dataclass

from django.utils import timezone

from accounts.models import Organisation, Project, User
from scheduling.engine import Share, share_table
from scheduling.orders.snapshot import snapshot_build
from scheduling.quotes.keeping import forecast_at, is_small


@dataclass(frozen=True)
class TenantShare:
    organisation: Organisation
    project: Project | None
    share: Share
    levels: range = range(0)  # a step for each of the user's projects above it


def shares_for(user: User) -> list[TenantShare]:
    """Each of the user's organisations, followed by their projects in it, as a tree."""
    organisations = Organisation.objects.for_user(user).in_bulk()
    projects = Project.objects.for_user(user).only("slug", "organisation").in_bulk()
    for project in projects.values():
        project.organisation = organisations[project.organisation_id]
    tenants = [
        *((pk, None) for pk in organisations),
        *((row.organisation_id, pk) for pk, row in projects.items()),
    ]
    tree = {
        pk: (place, range(depth))
        for place, (pk, depth) in enumerate(Project.objects.for_user(user).as_tree())
    }
    top = (-1, range(0))
    rows = [
        TenantShare(
            organisations[share.organisation],
            projects.get(share.project or 0),
            share,
            tree.get(share.project or 0, top)[1],
        )
        for share in _shares(tenants)
    ]
    return sorted(rows, key=lambda row: (row.organisation.slug, tree.get(row.share.project or 0, top)[0]))


def _shares(tenants: list[tuple[int, int | None]]) -> list[Share]:
    """A snapshot of a large estate is too slow for a page, so there the kept forecast's is read."""
    now = timezone.now()
    if is_small():
        table = share_table(snapshot_build(now), int(now.timestamp()))
        wanted = set(tenants)
        return [share for share in table if (share.organisation, share.project) in wanted]
    with forecast_at(now, fresh=False) as forecast:
        fair_share = forecast.state.fair_share
        members = [fair_share.tenant(*tenant) for tenant in tenants]
        return [*map(fair_share.row, members)]
