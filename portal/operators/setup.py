"""The way from an empty install to a first order. Each step is read from the database, not ticked off."""

from dataclasses import dataclass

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


def setup_steps() -> list[Step]:
    steps = [
        (
            "site",
            "Add a site",
            "Where the hardware is, and its residency zones.",
            "catalogue_site",
            Site.objects,
        ),
        (
            "pool",
            "Add a pool",
            "A Kubernetes cluster, bare-metal hosts, or a simulated pool to try things on.",
            "scheduling_pool",
            Pool.objects,
        ),
        (
            "gpu_model",
            "Name a GPU model",
            "Such as H100-80GB. Real nodes bring their own.",
            "catalogue_gpumodel",
            GpuModel.objects,
        ),
        (
            "nodes",
            "Bring in nodes",
            "A cluster reports its own, a host joins with a token, and a simulated one is typed in.",
            "scheduling_node",
            Node.objects,
        ),
        (
            "service",
            "Add a service",
            "What customers order, such as a GPU job.",
            "catalogue_service",
            Service.objects,
        ),
        (
            "price",
            "Set a price",
            "Nothing can be ordered without one. Zero will do.",
            "catalogue_price",
            Price.objects,
        ),
        (
            "organisation",
            "Add an organisation",
            "A tenant. Tick the services that it may order.",
            "accounts_organisation",
            Organisation.objects.filter(services__isnull=False),
        ),
        ("project", "Add a project", "A team and its cost centre.", "accounts_project", Project.objects),
    ]
    started = Order.objects.exclude(started_at=None).exists()
    return [
        *(
            Step(code, title, text, reverse(f"admin:{model}_add"), rows.exists())
            for code, title, text, model, rows in steps
        ),
        Step(
            "order",
            "Run a first order",
            "An operator may order for any project.",
            reverse("catalogue"),
            started,
        ),
    ]
