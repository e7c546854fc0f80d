"""Where a user holds a role, as the subqueries of `for_user`.

They are SQL, since the ORM takes longer to nest them than the database to run them, and a page has a dozen.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from django.db.models.expressions import RawSQL

from accounts.models.tree import Subtrees

if TYPE_CHECKING:
    from accounts.models.tenants import Project


class Roles:
    """With `only`, a role counts for that one project, if it is held there or above."""

    def __init__(self, user: int, roles: tuple[str, ...], only: "Project | None") -> None:
        self._only = only
        self._held = f"FROM accounts_membership WHERE user_id = %s AND role IN ({_marks(roles)})"
        self._values: list[Any] = [user, *roles]
        if only:
            above = f"project_id IS NULL OR project_id IN ({_marks(only.lineage)})"
            self._held += f" AND organisation_id = %s AND ({above})"
            self._values += [only.organisation_id, *only.lineage]

    def organisations(self) -> RawSQL:
        """Those in any part of which they hold one."""
        return RawSQL(f"SELECT organisation_id {self._held}", self._values)

    def whole_organisations(self) -> RawSQL | tuple[()]:
        whole = f"SELECT organisation_id {self._held} AND project_id IS NULL"
        return () if self._only else RawSQL(whole, self._values)

    def projects(self, relatives: type[Subtrees]) -> RawSQL:
        """Those in which they hold one, with the projects below or above them."""
        sql, values = f"SELECT project_id {self._held} AND project_id IS NOT NULL", self._values
        if self._only:
            sql = f"SELECT id FROM accounts_project WHERE id = %s AND EXISTS (SELECT 1 {self._held})"
            values = [self._only.pk, *values]
        # RawSQL adds the outer brackets itself.
        return RawSQL((relatives.template % {"subquery": sql})[1:-1], values)


def _marks(values: Iterable[object]) -> str:
    return ", ".join("%s" for _ in values)
