"""The SDK's calls for an admin's projects and their quotas."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TypedDict, Unpack
from urllib.parse import quote

from berth_client.models import Document, Quota
from berth_client.parts import Part, given


@dataclass(frozen=True)
class Project(Document):
    path: str
    name: str
    parent: str | None
    cost_centre: str
    share_weight: int
    is_active: bool
    ends_at: datetime | None


class ProjectFields(TypedDict, total=False):
    name: str
    parent: str | None  # None is directly below the organisation
    cost_centre: str
    share_weight: int
    is_active: bool
    ends_at: datetime | None


class Limits(TypedDict, total=False):
    """None lifts one."""

    gpus: float | None
    cpus: int | None
    storage_gib: int | None
    networks: int | None


class Projects(Part):
    def projects(self) -> Iterator[Project]:
        return map(Project.read, self._portal.pages("projects/", {}))

    def create_project(self, path: str, **fields: Unpack[ProjectFields]) -> Project:
        organisation, _, slug = path.partition("/")
        body = {"organisation": organisation, "slug": slug, **fields}
        return Project.read(self._portal.json("POST", "projects/", body))

    def change_project(self, path: str, **fields: Unpack[ProjectFields]) -> Project:
        return Project.read(
            self._portal.json("PATCH", f"projects/{quote(path)}/", {**fields}, repeatable=True)
        )

    def preview_project_change(self, path: str, **fields: Unpack[ProjectFields]) -> list[str]:
        """What `change_project` would do, in sentences. It is refused as that would be."""
        route = f"projects/{quote(path)}/preview/"
        return list(self._portal.json("POST", route, {**fields}, repeatable=True)["effects"])

    def set_quota(
        self,
        tenant: str,
        *,
        per_user: bool = False,
        user: str | None = None,
        gpu_model: str | None = None,
        **limits: Unpack[Limits],
    ) -> Quota:
        """Of `research/vision`, or per user also of `research`. With a `user`, it is their exception."""
        route = f"{'projects' if '/' in tenant else 'organisations'}/{quote(tenant)}/quota/"
        body = given({"per_user": per_user, "user": user, "gpu_model": gpu_model}) | {**limits}
        return Quota.read(self._portal.json("PATCH", route, body, repeatable=True))
