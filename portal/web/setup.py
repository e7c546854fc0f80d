"""The steps of the first-run guide. Each is read from the database, not ticked off."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from accounts.models import Organisation, Project
from catalogue.models import GpuModel, Price, Service, Site
from scheduling.models import Node, Order, Pool


@dataclass(frozen=True)
class Step:
    code: str
    title: str
    text: str
    url: str
    done: bool


def _adding(rows: QuerySet[Any], code: str, title: str, text: str) -> Step:
    options = rows.model._meta
    url = reverse(f"admin:{options.app_label}_{options.model_name}_add", query={"setup": 1})
    return Step(code, title, text, url, rows.exists())


def setup_steps() -> list[Step]:
    approved = Organisation.objects.filter(services__isnull=False)
    started = Order.objects.exclude(started_at=None)
    pools = "A Kubernetes cluster, bare-metal hosts, or a simulated pool to try things on."
    nodes = "A cluster reports its own, a host joins with a token, and a simulated one is typed in."
    return [
        _adding(Site.objects.all(), "site", "Add a site", "Where the hardware is, and its residency zones."),
        _adding(Pool.objects.all(), "pool", "Add a pool", pools),
        _adding(GpuModel.objects.all(), "gpu_model", "Name a GPU model", "Real nodes bring their own."),
        _adding(Node.objects.all(), "nodes", "Bring in nodes", nodes),
        _adding(
            Service.objects.all(), "service", "Add a service", "What customers order, such as a GPU job."
        ),
        _adding(
            Price.objects.exclude(meter=""),
            "price",
            "Set a price",
            "Nothing can be ordered without one. Zero will do.",
        ),
        _adding(approved, "organisation", "Add an organisation", "Tick the services that it may order."),
        _adding(Project.objects.all(), "project", "Add a project", "A team and its cost centre."),
        Step(
            "order",
            "Run a first order",
            "An operator may order for any project.",
            reverse("catalogue"),
            started.exists(),
        ),
    ]
