"""Finds the rows that an operator's request names, on a page or over REST."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet

from accounts.models import Organisation, Project
from catalogue.products import gpu_model_called
from common.errors import invalid
from scheduling.inventory.impact import Equipment
from scheduling.limits.quota_splits import person_named, quota_at
from scheduling.models import Device, Node, Pool, Quota
from scheduling.operations.equipment import Operation

MAX_TARGETS = 2000


def targets_named(
    operation: Operation, *, pools: Sequence[str] = (), nodes: Sequence[int] = (), devices: Sequence[int] = ()
) -> list[Equipment]:
    ways: list[tuple[str, Sequence[Any], QuerySet[Any], str]] = [
        ("pools", pools, Pool.objects.all(), "slug"),
        ("nodes", nodes, Node.objects.all(), "pk"),
        ("devices", devices, Device.objects.select_related("node"), "pk"),
    ]
    given = [way for way in ways if way[1]]
    if len(given) != 1:
        raise invalid("nodes", "Choose some pools, nodes or devices, and only one kind of them.")
    field, keys, rows, key = given[0]
    if not operation.applies_to(rows.model):
        raise invalid("operation", f"`{operation.code}` is not for {field}.")
    found = {getattr(row, key): row for row in rows.filter(**{f"{key}__in": keys})}
    if missing := [name for name in keys if name not in found]:
        raise invalid(field, f"There is no {rows.model._meta.verbose_name} {missing[0]}.")
    return list(found.values())


def quota_named(tenant: str, gpu_model: str | None, per_user: bool = False, user: str | None = None) -> Quota:
    """The stored quota of `organisation` or `organisation/project`, or a new one without limits."""
    project = Project.objects.at_path(tenant).first() if "/" in tenant else None
    organisation = project.organisation if project else Organisation.objects.filter(slug=tenant).first()
    if organisation is None:
        raise invalid("tenant", f"There is no organisation or project {tenant}.")
    model = gpu_model_called(gpu_model) if gpu_model else None
    if gpu_model and model is None:
        raise invalid("gpu_model", f"There is no GPU model {gpu_model}.")
    person = person_named(user, organisation, anyone=True) if user else None
    return quota_at(project or organisation, model, per_user=per_user, user=person)
