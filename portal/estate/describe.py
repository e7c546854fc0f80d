"""Stored rows in the words and units of an estate file, for exports and for the list of changes."""

from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django.db import models

from accounts.models import GroupRole, Membership, Organisation, Project, SignInPolicy, User
from accounts.models.access import GLOBAL_ROLES
from billing.models import BillingSettings, Budget, Bundle, Commitment, TopUp
from catalogue.models import GpuModel, Measure, Price, Service, Site
from catalogue.money import money_text
from common.units import from_thousandths, to_gib
from portal.estate import schema
from scheduling.models import (
    Device,
    Machine,
    Node,
    NodeGroup,
    Policy,
    Pool,
    Quota,
    SavedReport,
    TelemetrySource,
)

Keys = dict[str, Any]

ENTRIES: dict[type[models.Model], Any] = {
    BillingSettings: schema.BillingKeys,
    Budget: schema.Budget,
    Bundle: schema.Bundle,
    Commitment: schema.Commitment,
    GpuModel: schema.GpuModel,
    GroupRole: schema.GroupRole,
    NodeGroup: schema.Autoscaling,
    SignInPolicy: schema.SignIn,
    Machine: schema.Redfish,
    TelemetrySource: schema.Telemetry,
    Node: schema.Node,
    Organisation: schema.Organisation,
    Policy: schema.PolicyKeys,
    Pool: schema.Pool,
    Price: schema.Price,
    Project: schema.Project,
    Quota: schema.Quota,
    SavedReport: schema.ReportKeys,
    Service: schema.Service,
    Site: schema.SiteKeys,
    User: schema.User,
}


def describe(row: models.Model) -> Keys:
    """Every key of the row's own entry, without those of the entries inside it."""
    if isinstance(row, Membership):
        return {"role": str(row.role)}
    if isinstance(row, TopUp):
        return {"amount": money_text(row.amount)}
    plain = {name: simple(getattr(row, name)) for name in ENTRIES[type(row)].PLAIN}
    first = {name: plain[name] for name in ("slug", "name", "username") if name in plain}
    return first | _converted(row) | plain


def simple(value: Any) -> Any:
    """As YAML would give it: no enumerations or decimals, and mappings in one order on every database."""
    match value:
        case str():
            return str(value)
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case datetime():
            return value.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        case list():
            return [simple(item) for item in value]
        case dict():
            return {name: simple(value[name]) for name in sorted(value)}
    return value


def _converted(row: models.Model) -> Keys:
    match row:
        case BillingSettings():
            return {"currency": row.currency, "time_zone": row.time_zone}
        case GpuModel():
            return {"memory_gib": to_gib(row.memory_mib)}
        case Pool():
            return _names(row, "site", "dedicated_to") | {
                "kubeconfig": schema.WITHHELD if row.kubeconfig else None,
                "options": simple(row.options),
            }
        case Node():
            return _node(row)
        case NodeGroup():
            return _names(row, "gpu_model") | {"kubeconfig": schema.WITHHELD if row.kubeconfig else None}
        case GroupRole():
            return {"group": row.group} | _names(row, "organisation", "project")
        case Machine():
            return {"url": row.redfish_url, "password_file": schema.WITHHELD}
        case TelemetrySource():
            return {"token_file": schema.WITHHELD if row.token else None}
        case Service():
            return {"gpu_models": sorted(model.name for model in row.gpu_models.all())}
        case Price():
            rate = None if row.rate is None else money_text(row.rate)
            key = "per_gpu_hour" if row.meter == Measure.GPU else "rate"
            return _names(row, "gpu_model", "site", "organisation") | {
                **({"discount": simple(row.discount)} if row.is_discount else {key: rate}),
                "starts": simple(row.valid_from),
            }
        case Organisation():
            return {"services": sorted(service.slug for service in row.services.all())}
        case Quota():
            gpus = row.gpus and from_thousandths(row.gpus)
            return _names(row, "gpu_model") | {"user": row.user and row.user.username, "gpus": gpus}
        case Project():
            return _names(row, "parent") | {"ends": simple(row.ends_at)}
        case Commitment():
            return _names(row, "site") | _contract(row)
        case Bundle():
            return _contract(row)
        case Budget():
            return _names(row, "project") | {
                "limit": money_text(row.limit),
                "starts": simple(row.starts_at),
                "ends": simple(row.ends_at),
            }
        case User():
            return {
                "roles": [
                    role
                    for role in GLOBAL_ROLES
                    if getattr(row, f"is_{role}") and role not in row.roles_from_groups
                ]
            }
    return {}


def _names(row: models.Model, *relations: str) -> Keys:
    related = {name: getattr(row, name) for name in relations}
    return {name: other and (getattr(other, "slug", "") or other.name) for name, other in related.items()}


def _contract(contract: Commitment | Bundle) -> Keys:
    return _names(contract, "project", "gpu_model") | {
        "starts": simple(contract.starts_at),
        "ends": simple(contract.ends_at),
        "per_gpu_hour": money_text(contract.rate),
    }


def _node(node: Node) -> Keys:
    cards = [device for device in node.devices.all() if device.present]
    return {
        "name": node.name,
        "gpus": len(cards),
        **_names(node, "gpu_model"),
        "cpus": from_thousandths(node.cpus),
        "memory_gib": to_gib(node.memory_mib),
        "nvlink": _groups(cards, "nvlink"),
        "sockets": _groups(cards, "socket"),
    }


def _groups(cards: list[Device], link: str) -> list[list[int]]:
    groups = defaultdict(list)
    for position, card in enumerate(cards):
        if getattr(card, link) is not None:
            groups[getattr(card, link)].append(position)
    return [groups[number] for number in sorted(groups)]
