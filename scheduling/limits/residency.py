"""Where a tenant's work may be: its residency zones and compliance tags."""

from functools import cached_property
from typing import Any

from accounts.models import Organisation, Project
from catalogue.models import Site
from common.errors import Refusal
from scheduling import engine
from scheduling.wording import sentence


def residency_reason(organisation: Organisation, site: Site) -> dict[str, Any] | None:
    if site.zones.issuperset(organisation.residency):
        return None
    return {"code": "residency", "zones": ", ".join(organisation.residency)}


def require_resident(organisation: Organisation, site: Site, status: int) -> None:
    if reason := residency_reason(organisation, site):
        raise Refusal("residency", sentence(reason), field="site", status=status)


class ParentTags:
    """The tags that projects inherit. One query serves them all, and a project with no parent takes none."""

    @cached_property
    def _of_projects(self) -> dict[int, list[str]]:
        return dict(Project.objects.exclude(required_tags=[]).order_by().values_list("pk", "required_tags"))

    def above(self, project: Project) -> list[str]:
        return [tag for parent in project.lineage[1:] for tag in self._of_projects.get(parent, ())]


def tenant_bounds(
    organisation: Organisation, project: Project | None, inherited: ParentTags | None = None
) -> engine.Bounds:
    own = (*project.required_tags, *(inherited or ParentTags()).above(project)) if project else ()
    tags = [*organisation.required_tags, *own]
    return engine.Bounds(residency=frozenset(organisation.residency), tags=frozenset(tags))
