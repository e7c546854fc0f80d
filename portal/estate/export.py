"""Writes the estate as an estate file. Keys that have their default are left out."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

import yaml
from django.db import models, transaction
from django.utils import timezone

from accounts.models import GroupRole, Membership, Organisation, Project, SignInPolicy, User
from billing.credits import charge_key
from billing.ledger import last_closed
from billing.models import BillingSettings, Charge, Item, LedgerLine
from catalogue.models import GpuModel, Price, Service, Site
from catalogue.money import money_text
from common.locking import CAPACITY, lock
from portal.estate import ranges, schema
from portal.estate.describe import Keys, describe, simple
from scheduling.models import Node, Policy, Pool, Quota
from scheduling.models.quotas import LIMITS

# Empty, these mean something other than when they are left out.
KEPT_WHEN_EMPTY = ("per_gpu_hour", "rate", "discount")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema.Estate.model_json_schema()}


def estate_export() -> str:
    return yaml.dump(
        _estate(), Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120
    )


@transaction.atomic
def _estate() -> Keys:
    lock(CAPACITY)  # so that a file being applied shows wholly or not at all
    settings = BillingSettings.current()
    prices = Price.objects.select_related("gpu_model", "site", "organisation")
    estate = {
        **{key: getattr(settings, key) for key in schema.TOP_LEVEL_TERMS},
        "billing": {
            key: value for key, value in _entry(settings).items() if key not in schema.TOP_LEVEL_TERMS
        },
        "policy": _entry(Policy.current()),
        "sign_in": _entry(SignInPolicy.current()) | _filled({"groups": _entries(GroupRole.objects.all())}),
        "gpu_models": _entries(GpuModel.objects.all()),
        "sites": _entries(Site.objects.all()),
        "pools": [_pool(pool) for pool in _sorted(Pool.objects.select_related("site", "dedicated_to"))],
        "services": _entries(Service.objects.prefetch_related("gpu_models")),
        "prices": sorted(map(_entry, prices), key=_price_order),
        "organisations": [_organisation(one) for one in _sorted(Organisation.objects.all())],
        "users": [
            _entry(user) | _filled({"reports": _entries(user.reports.all())})
            for user in _sorted(User.objects.filter(service_account=None).prefetch_related("reports"))
        ],
    }
    return _filled(estate)


def _filled(keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if value}


def _sorted(rows: Iterable[Any]) -> list[Any]:
    """Here and not in the database, whose collations differ."""
    return sorted(rows, key=str)


@cache
def _defaults(model: type[models.Model]) -> Keys:
    return {
        field.name: simple(field.get_default())
        for field in model._meta.concrete_fields
        if field.has_default()
    }


def _entry(row: models.Model) -> Keys:
    defaults = _defaults(type(row))
    return {
        key: value
        for key, value in describe(row).items()
        if (
            value != defaults[key]
            if key in defaults
            else value not in (None, "", []) or key in KEPT_WHEN_EMPTY
        )
    }


def _entries(rows: Iterable[models.Model]) -> list[Keys]:
    return [_entry(row) for row in _sorted(rows)]


def _price_order(price: Keys) -> list[str]:
    scope = ("meter", "gpu_model", "mig_profile", "plan", "site", "organisation", "burst_pool", "starts")
    return [price.get(key, "") for key in scope]


def _part(owner: Pool | Node, relation: str, *, key: str) -> Keys:
    return {key: _entry(getattr(owner, relation))} if hasattr(owner, relation) else {}


def _pool(pool: Pool) -> Keys:
    scaling = _part(pool, "autoscaling", key="autoscaling")
    if scaling or pool.can.cluster:  # its nodes come and go by themselves
        return _entry(pool) | _part(pool, "telemetry", key="telemetry") | scaling
    nodes = Node.objects.filter(pool=pool).select_related("gpu_model", "machine").prefetch_related("devices")
    runs: list[tuple[list[str], Keys]] = []
    for node in sorted(nodes, key=lambda node: (len(node.name), node.name)):
        keys = _entry(node) | _part(node, "machine", key="redfish")
        del keys["name"]
        if runs and runs[-1][1] == keys and ranges.follows(runs[-1][0][-1], node.name):
            runs[-1][0].append(node.name)
        else:
            runs.append(([node.name], keys))
    return _entry(pool) | _filled(
        {"nodes": [{"name": ranges.collapse(names), **keys} for names, keys in runs]}
    )


def _organisation(organisation: Organisation) -> Keys:
    held: dict[int | None, Keys] = defaultdict(lambda: {"quotas": [], "members": {}})
    quotas = Quota.objects.filter(organisation=organisation, user__service_account=None)
    for quota in _sorted(quotas.select_related("organisation", "project__organisation", "gpu_model", "user")):
        if (keys := _entry(quota)).keys() & set(LIMITS):
            held[quota.project_id]["quotas"].append(keys)
    members = Membership.objects.filter(
        organisation=organisation, from_group=False, user__service_account=None
    )
    for name, project, role in sorted(members.values_list("user__username", "project", "role"), key=str):
        held[project]["members"][name] = role
    projects: list[Project] = _sorted(organisation.projects.select_related("parent"))
    inside = {
        **held[None],
        "projects": [_entry(project) | _filled(held[project.pk]) for project in projects],
        "commitments": _entries(organisation.commitments.select_related("project", "site", "gpu_model")),
        "bundles": _entries(
            organisation.bundles.filter(ends_at__gt=timezone.now()).select_related("project", "gpu_model")
        ),
        "budgets": [
            _entry(budget)
            | _filled({"top_ups": {each.reference: money_text(each.amount) for each in budget.top_ups.all()}})
            for budget in _sorted(organisation.budgets.select_related("project").prefetch_related("top_ups"))
        ],
        "charges": _charges(organisation),
    }
    return _entry(organisation) | _filled(inside)


def _charges(organisation: Organisation) -> list[Keys]:
    """Those that no statement has been issued for. Another portal would bill the others again."""
    items = Item.objects.filter(organisation=organisation, charge=Charge.ONE_OFF)
    lines = LedgerLine.objects.filter(item__in=items, period__gt=last_closed() or 0, is_reversal=False)
    return [
        {"key": charge_key(line)}
        | _filled({"project": line.item.project_path.partition("/")[2]})
        | {"amount": money_text(line.amount), "reason": line.note}
        for line in lines.exclude(corrections__is_reversal=True).select_related("item").order_by("pk")
    ]
