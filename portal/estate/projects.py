"""Applies an organisation's projects, which may be listed in any order."""

from graphlib import CycleError, TopologicalSorter

from accounts.models import Organisation, Project
from portal.estate import schema
from portal.estate.changes import Application
from portal.estate.problems import Place, refused


def _parent_slug(entry: schema.Project, organisation: Organisation) -> str | None:
    return entry.parent and entry.parent.removeprefix(f"{organisation.slug}/")


def _parents_first(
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


class Projects:
    """An organisation's entries, applied in two steps: before its limits, and after them."""

    def __init__(
        self, run: Application, place: Place, entry: schema.Organisation, owner: Organisation
    ) -> None:
        self._run, self._owner, self._listed = run, owner, _parents_first(run, place, entry, owner)
        stored = {one.slug: one for one in owner.projects.select_related("parent")}
        # An archived project has no reservation to make room for, and the projects below it may be reopened.
        self._moving = {
            listed.slug: project
            for _, listed in self._listed
            if (project := stored.get(listed.slug))
            and project.is_active
            and _is_moved(project, listed, owner)
        }
        left = {pk for project in self._moving.values() for pk in project.lineage[1:]}
        self._left = {slug for slug, project in stored.items() if project.pk in left}

    def begin(self) -> list[tuple[Place, schema.Project, Project]]:
        return [
            (place, entry, self._moving.get(entry.slug) or self._apply(place, entry))
            for place, entry in self._listed
        ]

    def finish(self) -> None:
        """A project moves once the file has made room for it, and before the one that it leaves is closed."""
        for place, entry in self._listed:
            if entry.slug in self._moving:
                self._apply(place, entry)
        closing, self._left = self._left, set()
        for place, entry in self._listed:
            if entry.slug in closing:
                self._apply(place, entry)

    def _apply(self, place: Place, entry: schema.Project) -> Project:
        run, scope, values = self._run, {"organisation": self._owner, "slug": entry.slug}, entry.plain()
        project = Project.objects.filter(**scope).first() or Project(**scope)
        if entry.gives("parent"):
            values["parent"] = run.project((*place, "parent"), self._owner, entry.parent)
        if entry.gives("ends"):
            values["ends_at"] = entry.ends and run.zoned(entry.ends)
        if entry.slug in self._left:
            values.pop("is_active", None)
            if (end := values.get("ends_at")) and end <= (project.ends_at or end):
                del values["ends_at"]
        return run.save(place, project, values)


def _is_moved(project: Project, entry: schema.Project, organisation: Organisation) -> bool:
    stored = project.parent and project.parent.slug
    return entry.gives("parent") and _parent_slug(entry, organisation) != stored
