"""What a report can be grouped and narrowed by: each grouping's columns, keys and names."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.db.models import Case, Q, TextField, Value, When
from django.db.models.functions import StrIndex, Substr
from django.db.models.lookups import GreaterThan

from accounts.models import Organisation, Project, Tenant, User
from accounts.models.tree import lineage_of
from billing.consumption import TAG_NAME
from billing.models import Charge
from catalogue.models import Service
from common.errors import invalid

TAG = "tag:"
NAMES = (
    *("organisation", "department", "project", "user", "cost_centre"),
    *("service", "site", "model", "plan", "order"),
)
COLUMNS = {"model": "gpu_model"}
SPELLINGS = {"gpu_model": "model", "organization": "organisation", "cost_center": "cost_centre"}


def grouping_name(text: str, field: str) -> str:
    name = SPELLINGS.get(text, text)
    if name not in NAMES and not (name.startswith(TAG) and re.fullmatch(TAG_NAME, name[len(TAG) :])):
        raise invalid(field, f"{text[:80]!r} is not a grouping. Use {', '.join(NAMES)} or {TAG}KEY.")
    return name


def heading_of(name: str) -> str:
    return f"Tag {name[len(TAG) :]}" if name.startswith(TAG) else name.replace("_", " ").capitalize()


class Tenants:
    """The names of those that a reader may see."""

    def __init__(self, user: User, owner: Tenant | None) -> None:
        self.user, self.top = user, owner.pk if isinstance(owner, Project) else None

    @cached_property
    def organisations(self) -> dict[int, str]:
        return dict(Organisation.objects.for_user(self.user).values_list("pk", "slug"))

    @cached_property
    def projects(self) -> dict[int, str]:
        rows = Project.objects.for_user(self.user).order_by().values_list("pk", "organisation__slug", "slug")
        return {pk: f"{organisation}/{slug}" for pk, organisation, slug in rows}

    def name(self, organisation: int, project: int | None = None) -> str:
        return self.projects.get(project or 0) or self.organisations.get(organisation, "")


class Grouping:
    """By one column of text. A key is what `where` takes, and a name is what people read."""

    def __init__(self, name: str, tenants: Tenants) -> None:
        self.name, self.heading, self.tenants = name, heading_of(name), tenants

    def columns(self) -> list[Any]:
        return [COLUMNS.get(self.name, self.name)]

    def key(self, values: tuple[Any, ...]) -> str:
        return values[0]

    def label(self, key: str) -> str:
        return key

    def having(self, key: str) -> Q:
        """The rows that have this key."""
        return Q(**{self.columns()[0]: key})

    def rows_of(self, key: str, values: Iterable[tuple[Any, ...]]) -> Q:
        """The same, given all the values of its columns that were found to have this key."""
        return self.having(key)


class ByService(Grouping):
    @cached_property
    def _names(self) -> dict[str, str]:
        return {**dict(Charge.choices), **dict(Service.objects.values_list("slug", "name"))}

    def label(self, key: str) -> str:
        return self._names.get(key, key)


class ByPlan(Grouping):
    def label(self, key: str) -> str:
        """A credit or a one-off charge has none, and is named for what it is."""
        return str(dict(Charge.choices).get(key, key)).capitalize()


class ByTag(Grouping):
    @property
    def _mark(self) -> str:
        return f"\n{self.name[len(TAG) :]}="

    def columns(self) -> list[Any]:
        at = StrIndex("tags", Value(self._mark))
        rest = Substr("tags", at + len(self._mark))
        value = Substr(rest, 1, StrIndex(rest, Value("\n")) - 1)
        return [Case(When(GreaterThan(at, 0), then=value), default=Value(""), output_field=TextField())]

    def having(self, key: str) -> Q:
        # Not `contains`, which ignores case on SQLite.
        found = Q(GreaterThan(StrIndex("tags", Value(f"{self._mark}{key}\n")), 0))
        return found if key else found | ~Q(GreaterThan(StrIndex("tags", Value(self._mark)), 0))


class ByOrganisation(Grouping):
    def columns(self) -> list[Any]:
        return ["organisation_id"]

    def key(self, values: tuple[Any, ...]) -> str:
        return self.tenants.name(*values)

    def having(self, key: str) -> Q:
        return Q(organisation__in=[pk for pk, slug in self.tenants.organisations.items() if slug == key])


class ByProject(ByOrganisation):
    """Each project's own, without those below it. What belongs to none has its organisation's name."""

    def columns(self) -> list[Any]:
        return ["organisation_id", "project_id"]

    def having(self, key: str) -> Q:
        named = Q(project__in=[pk for pk, path in self.tenants.projects.items() if path == key])
        return named | (super().having(key) & Q(project=None))


class ByDepartment(ByProject):
    """The highest projects below the report's owner, each with all that was below it at the time."""

    def columns(self) -> list[Any]:
        return ["organisation_id", "project_id", "ancestry"]

    def key(self, values: tuple[Any, ...]) -> str:
        organisation, project, ancestry = values
        tenants, lineage = self.tenants, lineage_of(project, ancestry)
        if tenants.top in lineage:
            lineage = lineage[: lineage.index(tenants.top)]
        return tenants.name(
            organisation, next((pk for pk in lineage[::-1] if pk in tenants.projects), project)
        )

    def rows_of(self, key: str, values: Iterable[tuple[Any, ...]]) -> Q:
        own, below = set[str](), set[str]()
        for organisation, project, ancestry in values:
            (own if self.tenants.name(organisation, project) == key else below).add(ancestry)
        return (self.having(key) & Q(ancestry__in=own)) | Q(ancestry__in=below)


class ByOrder(Grouping):
    """A reservation's own charges belong to no order."""

    def columns(self) -> list[Any]:
        return ["order_id", "reservation_id"]

    def key(self, values: tuple[Any, ...]) -> str:
        order, reservation = values
        return str(order) if order else f"reservation-{reservation}" if reservation else ""

    def label(self, key: str) -> str:
        return f"Order {key}" if key.isdigit() else key.replace("-", " ").capitalize()

    def having(self, key: str) -> Q:
        if key.isdigit():
            return Q(order_id=key)
        return Q(order_id=None, reservation_id=key.partition("-")[2] or None)


KINDS: dict[str, type[Grouping]] = {
    "organisation": ByOrganisation,
    "department": ByDepartment,
    "project": ByProject,
    "service": ByService,
    "plan": ByPlan,
    "order": ByOrder,
}


def grouping_for(name: str, tenants: Tenants) -> Grouping:
    return (ByTag if name.startswith(TAG) else KINDS.get(name, Grouping))(name, tenants)
