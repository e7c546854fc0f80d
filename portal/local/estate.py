"""Adds this machine's pool to the estate, and where nobody could use it yet, a lab that can."""

import json
import platform
import secrets
from functools import partial
from typing import TYPE_CHECKING, Any

from django.db import transaction

from accounts.models import User
from catalogue.models import Architecture, Site
from catalogue.products import gpu_model_for, known_models
from catalogue.vendors import USUAL_VENDOR
from common.errors import Refusal
from portal.estate.apply import estate_apply
from scheduling.models import BackendName, Pool
from scheduling.models.estate import NodeArchitecture

if TYPE_CHECKING:
    from berth_agent.local import Survey

ACTOR = "berth --local"
LOCAL, LAB = "local", "lab"
UNKNOWN_COUNTRY = "ZZ"
SMALL_IMAGE = "python:3.12-slim"
CPU_IMAGES = (SMALL_IMAGE, "base-notebook")  # for a job, and for a notebook
IMAGES = {
    "nvidia": ("pytorch/pytorch", "pytorch-notebook:cuda12-latest"),
    "amd": ("rocm/pytorch", "base-notebook"),
}
JUPYTER = "jupyter lab --ip=0.0.0.0 --no-browser --allow-root --notebook-dir=/home/jovyan"


@transaction.atomic
def local_pool_add(machine: "Survey", *, with_lab: bool) -> str | None:
    """Only the first call changes anything. Returns the password of the user `lab`, if it made one."""
    if pool := Pool.objects.filter(slug=LOCAL).first():
        if pool.backend != BackendName.BAREMETAL:
            raise Refusal("name_taken", f"The pool `{LOCAL}` is not a bare-metal one. Rename it first.")
        return None
    estate: dict[str, Any] = {"pools": [{"slug": LOCAL, "site": LOCAL, "backend": BackendName.BAREMETAL}]}
    if not Site.objects.filter(slug=LOCAL).exists():
        estate["sites"] = [{"slug": LOCAL, "name": "This machine", "country": UNKNOWN_COUNTRY}]
    with_lab = with_lab and not User.objects.filter(username=LAB).exists()
    if with_lab:
        estate |= _lab(machine)
        if not User.objects.filter(is_active=True).exists():
            estate["users"] = [{"username": LAB, "roles": ["operator", "finance"]}]
        if Pool.objects.exists():
            # Beside the demo, the lab's work must never be simulated, nor the demo's work be run.
            estate["pools"][0] |= {"dedicated_to": LAB, "tags": [LOCAL]}
            estate["organisations"][0]["required_tags"] = [LOCAL]
    estate_apply(actor=ACTOR, content=json.dumps(estate).encode())
    if not with_lab:
        return None
    user, password = User.objects.get(username=LAB), secrets.token_hex(8)
    user.set_password(password)
    user.save(update_fields=["password"])
    return password


def _lab(machine: "Survey") -> dict[str, Any]:
    """Services that fit the machine, free of charge."""
    count = len(machine.cards)
    # Without GPUs, two orders of the default size run at once. A tenth of the memory is left to Berth.
    shares = count or 2
    architecture = NodeArchitecture.reported_as(platform.machine())
    size = {
        "architecture": architecture if architecture in Architecture.values else Architecture.ANY,
        "gpus": [*range(1, count + 1), 0],
        "cpus_per_gpu": machine.cpus * 10 // shares / 10,
        "memory_gib_per_gpu": machine.memory_mib * 9 // (1024 * shares) / 10,
    }
    job, notebook = IMAGES.get(machine.vendor or USUAL_VENDOR, CPU_IMAGES) if count else CPU_IMAGES
    services: list[dict[str, Any]] = [
        {
            "kind": "job",
            "name": "Job",
            "image": job,
            "max_replicas": 16,
        },
        {"kind": "notebook", "name": "Notebook", "image": f"quay.io/jupyter/{notebook}", "command": JUPYTER},
        {"kind": "container", "name": "Container", "image": SMALL_IMAGE},
        {"kind": "inference", "name": "Inference service", "workload": "inference", "max_replicas": 8},
    ]
    services = [*(size | service for service in services), {"kind": "volume", "name": "Storage volume"}]
    for service in services:
        service |= {"slug": f"local-{service['kind']}", "name": f"{service['name']} on this machine"}
    product_of = partial(known_models().product_of, machine.vendor)
    cards = [
        (product_of(card["name"], card.get("device_id", "")), card["memory_mib"] or 0)
        for card in machine.cards
    ]
    models = sorted({gpu_model_for(*card, machine.vendor).name for card in cards})
    prices = [{"meter": meter, "rate": 0} for meter in ("cpu", "storage")]
    prices += [
        {"gpu_model": model, "plan": plan, "per_gpu_hour": 0}
        for model in models
        for plan in ("on-demand", "preemptible")
    ]
    lab = {
        "slug": LAB,
        "name": "Lab",
        "services": [service["slug"] for service in services],
        "members": {LAB: "admin"},
        "projects": [{"slug": "main", "name": "Main"}],
    }
    return {
        "services": services,
        "prices": [price | {"site": LOCAL} for price in prices],
        "organisations": [lab],
    }
