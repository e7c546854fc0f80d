"""How a project's place in the tree is stored, and asked for in queries."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from django.db import models
from django.db.models import Q, Subquery

MAX_DEPTH = 5  # levels of projects under an organisation


def ancestry_field(help_text: str) -> "models.CharField[str, str]":
    return models.CharField(max_length=127, blank=True, default="", editable=False, help_text=help_text)


def ancestry_of(ancestors: Iterable[int]) -> str:
    """Ids as they are stored, nearest first: `/7/3/`. Empty for a project with no parent."""
    joined = "/".join(map(str, ancestors))
    return joined and f"/{joined}/"


@lru_cache(maxsize=4096)
def lineage_of(project: int | None, ancestry: str | None) -> tuple[int, ...]:
    """A project's id, then its parent's, and so on up. Empty for no project."""
    return () if project is None else (project, *map(int, filter(None, (ancestry or "").split("/"))))


def within(project: int, path: str = "project") -> Q:
    """Rows of a project, or of one that is below it now. `path` leads from the row to its project."""
    return Q(**{path: project}) | Q(**{f"{path}__ancestry__contains": f"/{project}/"})


class Subtrees(Subquery):
    """The project ids that a query selects, and those of every project below them. For `__in`."""

    template = (
        "(WITH RECURSIVE subtree(id) AS (%(subquery)s UNION"
        " SELECT child.id FROM accounts_project child JOIN subtree ON child.parent_id = subtree.id)"
        " SELECT id FROM subtree)"
    )

    def __init__(self, ids: "models.QuerySet[Any, Any]") -> None:
        super().__init__(ids.order_by())


class Lineages(Subtrees):
    """The project ids that a query selects, and those of every project above them."""

    template = (
        "(WITH RECURSIVE lineage(id) AS (%(subquery)s UNION SELECT child.parent_id FROM accounts_project child"
        " JOIN lineage ON child.id = lineage.id WHERE child.parent_id IS NOT NULL) SELECT id FROM lineage)"
    )
