"""Applies an organisation's projects, which may be listed in any order."""

from graphlib import CycleError, TopologicalSorter

from accounts.models import Organisation, Project
from portal.estate import schema
from portal.estate.changes import Application
from portal.estate.problems import Place, refused


def _parent_slug(entry: schema.Project, organisation: Organisation) -> str | None:
    return entry.parent and entry.parent.removeprefix(f"{organisation.slug}/")


def parents_first(
    run: Application, place: Place, entry: schema.Organisation, organisation: Organisation
) -> list[tuple[Place, schema.Project]]:
    listed = {}
    for index, project in enumerate(entry.projects):
        run.once((*place, "projects", index, "slug"), f"the project {project.slug}", organisation)
        listed[project.slug] = (*place, "projects", index), project
    parents = dict(organisation.projects.values_list("slug", "parent__slug"))
    parents |= {one.slug: _parent_slug(one, organisation) for one in entry.projects if one.gives("parent")}
    graph = {slug: [parents[slug]] if parents.get(slug) else [] for slug in (*listed, *parents)}
    try:
        return [listed[slug] for slug in TopologicalSorter(graph).static_order() if slug in listed]
    except CycleError as error:
        inner = next(listed[slug][0] for slug in error.args[1] if slug in listed)
        raise refused((*inner, "parent"), "A project cannot be below itself.") from None


def is_moved(project: Project, entry: schema.Project) -> bool:
    stored = project.parent and project.parent.slug
    return entry.gives("parent") and _parent_slug(entry, project.organisation) != stored


def project_apply(
    run: Application, place: Place, entry: schema.Project, organisation: Organisation
) -> Project:
    scope, values = {"organisation": organisation, "slug": entry.slug}, entry.plain()
    if entry.gives("parent"):
        values["parent"] = run.project((*place, "parent"), organisation, entry.parent)
    if entry.gives("ends"):
        values["ends_at"] = entry.ends and run.zoned(entry.ends)
    return run.save(place, Project.objects.filter(**scope).first() or Project(**scope), values)
