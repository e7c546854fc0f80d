"""One application of an estate file: finds rows by name, saves them, and lists what changed."""

import json
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from django.db import models

from accounts.audit import Actor, audit_record
from accounts.models import Organisation, Project, Tenant, User
from accounts.models.base import Row, Singleton
from billing.models import BillingSettings
from catalogue.hardware import built_in_models
from catalogue.models import GpuModel
from catalogue.products import gpu_model_called, new_gpu_model
from catalogue.saving import save_audited
from common.errors import Refusal
from portal.estate.describe import describe
from portal.estate.entries import Entry
from portal.estate.problems import EstateError, Place, Problem, refused, suggestion
from scheduling.reservations.promises import promises_kept_by

SIGNS = {"create": "+", "update": "~", "delete": "-"}
KEY_OF_FIELD = {
    "rate": "per_gpu_hour",
    "starts_at": "starts",
    "valid_from": "starts",
    "ends_at": "ends",
    "memory_mib": "memory_gib",
    "redfish_url": "url",
    "password": "password_file",
}


@dataclass(frozen=True)
class Change:
    action: str
    kind: str
    name: str
    differences: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)

    def __str__(self) -> str:
        details = ", ".join(
            f"{key} {_shown(old)} -> {_shown(new)}" for key, (old, new) in self.differences.items()
        )
        return f"{SIGNS[self.action]} {self.kind} {self.name}".rstrip() + (f": {details}" if details else "")


def _shown(value: Any) -> str:
    is_plain = isinstance(value, str) and value and value.isprintable()
    return value if is_plain else json.dumps(value, ensure_ascii=False)


@contextmanager
def at(place: Place) -> Iterator[None]:
    """Gives a service's refusal its place in the file."""
    try:
        yield
    except Refusal as refusal:
        if isinstance(refusal, EstateError) or refusal.code == "busy":
            raise
        inner = [KEY_OF_FIELD.get(refusal.field, refusal.field)] if refusal.field else []
        raise refused((*place, *inner), refusal.message) from refusal


def require(entry: Entry, place: Place, *keys: str) -> None:
    if missing := [key for key in keys if not entry.gives(key)]:
        raise EstateError([Problem((*place, key), "This key is required.") for key in missing])


def assign(row: Row, values: Mapping[str, Any]) -> Row:
    for name, value in values.items():
        setattr(row, name, value)
    return row


class Application:
    def __init__(self, actor: Actor, folder: Path | None, lines: Mapping[Place, int]) -> None:
        self.actor = actor
        self.changes: list[Change] = []
        self.notes: list[str] = []
        self.demoted: dict[User, list[Tenant]] = {}  # those who may have lost a role, and where
        self._folder, self._lines = folder, lines
        self._created: set[models.Model] = set()
        self._seen: dict[Hashable, Place] = {}

    def once(self, place: Place, what: str, *identity: Hashable) -> None:
        if (what, *identity) in self._seen:
            first = Problem(self._seen[what, *identity], "").located(self._lines)
            raise refused(place, f"Duplicate: {what} is also on line {first.line}.")
        self._seen[what, *identity] = place

    def path(self, place: Place, name: str) -> Path:
        if self._folder is None:
            raise refused(place, "Files can be named only with `berth apply`, not over REST.")
        return self._folder / Path(name).expanduser() if name.startswith("~/") else self._folder / name

    def record(self, action: str, row: models.Model, differences: Mapping[str, Any] | None = None) -> None:
        if action == "create":
            self._created.add(row)
        elif row.pk and row in self._created:
            return
        kind, name = str(row._meta.verbose_name), str(row)
        self.changes.append(
            Change(action, kind, "" if isinstance(row, Singleton) else name, differences or {})
        )

    @contextmanager
    def changing(self, place: Place, row: models.Model, *, exists: bool = False) -> Iterator[None]:
        before = describe(row) if exists or row.pk else None
        with at(place):
            yield
        if before is None:
            self.record("create", row)
        elif differences := {
            key: (before[key], value) for key, value in describe(row).items() if before[key] != value
        }:
            self.record("update", row, differences)

    def save(self, place: Place, row: Row, values: Mapping[str, Any]) -> Row:
        with self.changing(place, row), promises_kept_by(assign(row, values)):
            save_audited(row, self.actor)
        return row

    def delete(self, row: models.Model) -> None:
        audit_record(actor=self.actor, action="delete", target=row)
        self.record("delete", row)
        row.delete()

    def row_for(self, place: Place, model: type[Row], slug: str, **scope: Any) -> Row:
        """The stored row that an entry describes, or a new one."""
        self.once((*place, "slug"), f"the {model._meta.verbose_name} {slug}", *scope.values())
        return model._default_manager.filter(slug=slug, **scope).first() or model(slug=slug, **scope)

    def find(self, place: Place, model: type[Row], slug: str, **scope: Any) -> Row:
        rows = model._default_manager.filter(**scope)
        if row := rows.filter(slug=slug).first():
            return row
        hint = suggestion(slug, rows.values_list("slug", flat=True))
        raise refused(place, f"There is no {model._meta.verbose_name} {slug!r}.{hint}")

    def project(self, place: Place, organisation: Organisation, name: str | None) -> Project | None:
        slug = name and name.removeprefix(f"{organisation.slug}/")
        return self.find(place, Project, slug, organisation=organisation) if slug else None

    def gpu_model(self, place: Place, name: str) -> GpuModel:
        if model := gpu_model_called(name):
            note = f"{name} is now called {model}. For a new model of that name, list both under gpu_models."
            if model.name != name and note not in self.notes:
                self.notes.append(note)
            return model
        if name in built_in_models():
            return self.save(place, new_gpu_model(name), {})
        hint = suggestion(name, [*built_in_models(), *GpuModel.objects.values_list("name", flat=True)])
        raise refused(place, f"There is no GPU model {name!r}.{hint} A new one goes under gpu_models.")

    def zoned(self, moment: datetime) -> datetime:
        return moment if moment.tzinfo else moment.replace(tzinfo=BillingSettings.current().zone)
