"""From a request's names to an unsaved order."""

import secrets
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any, TypeVar

from django.db import models
from django.utils import timezone

from accounts.lookups import project_at
from accounts.models import Action, Project, User
from catalogue.models import Architecture, GpuModel, Kind, Plan, Service, Site
from catalogue.products import gpu_model_called
from common.compiled import compiled
from common.errors import Refusal, forbidden, invalid
from scheduling.inventory.cuda import cuda_release
from scheduling.inventory.snapshot import Inventory
from scheduling.models import Attachment, BeyondCommitment, Order, Pool, Reservation, State, Topology
from scheduling.models.estate import is_mount_path
from scheduling.orders.architecture import Architectures
from scheduling.orders.contents import check_contents
from scheduling.orders.files import check_files
from scheduling.orders.gpu_vendor import gpu_vendor_for
from scheduling.orders.kinds import KINDS
from scheduling.orders.mounts import mounts_offered
from scheduling.orders.prerequisites import prerequisites_set
from scheduling.orders.request import OrderRequest
from scheduling.orders.sizing import size_order
from scheduling.orders.volumes import require_mountable

Row = TypeVar("Row", bound=models.Model)

HOME_PATH = "/home/jovyan"
MAX_VOLUMES = 10
MAX_MOUNTS = 10
MAX_MODELS = 10  # a quote runs the engine for each
DEFAULTS = OrderRequest(service="", project="")


@dataclass
class Draft:
    order: Order
    attachments: list[Attachment]


def draft_of(
    user: User, request: OrderRequest, *, is_step: bool = False, inventory: Inventory | None = None
) -> Draft:
    """`inventory` saves reading the estate again."""
    project = project_to_order_for(user, request.project)
    service = next(iter(_approved_services(project.organisation_id, request.service)), None)
    if service is None:
        message = f"The service {request.service[:63]} is not approved for {project.organisation.name}."
        raise Refusal("not_approved", message, field="service", status=403)
    _check_fields(request, service)
    inventory = inventory or Inventory(timezone.now())
    order = Order(
        project=project,
        service=service,
        kind=service.kind,
        name=request.name,
        created_by=user,
        plan=request.plan,
        beyond_commitment=request.beyond_commitment,
        site=row_named(Site.objects.all(), "slug", request.site, "site"),
        gpu_model=inventory.models.get(request.gpu_model or "")
        or model_named(GpuModel.objects.all(), request.gpu_model, "gpu_model"),
        burst=request.burst,
        topology=request.topology,
        cost_tags=request.cost_tags,
        image=request.image or (service.image if "image" in KINDS[service.kind].fields else ""),
        command=command_of(service, request.command, request.args),
        cuda_version=request.cuda_version or "",
        architecture=request.architecture or "",
        args=request.args,
        mounts=request.mounts,
        upload=request.upload or "",
        inputs=request.inputs,
        outputs=request.outputs,
        env=request.env,
        secrets=sorted(set(request.secrets)),
        registry_credential=request.registry_credential or "",
        ports=list(dict.fromkeys(request.ports or KINDS[service.kind].default_ports)),
        ssh_key=request.ssh_key.strip(),
        access_token=secrets.token_hex(24) if service.kind == Kind.NOTEBOOK else "",
        state=State.AWAITING_APPROVAL if service.requires_approval else State.QUEUED,
    )
    if request.gpu_models:
        _enter_models(order, request.gpu_models)
    if request.reservation is not None:
        _enter_reservation(order, request.reservation)
    if request.pool:
        _enter_pool(order, request.pool)
    size_order(order, request, is_step=is_step)
    order.gpu_vendor = gpu_vendor_for(order, request.gpu_vendor or "")
    Architectures(inventory).settle(order)
    prerequisites_set(order, request.after, request.not_before)
    check_contents(order)
    attachments = _attachments(order, request)
    _check_mounts(order, request)
    check_files(order, [*request.volumes, *request.mounts])
    return Draft(order, attachments)


def command_of(service: Service, command: list[str], args: list[str]) -> list[str]:
    """Arguments alone are for the image's own entry point, so they too set the service's command aside."""
    return command if command or args or "command" not in KINDS[service.kind].fields else service.command


@compiled
def _approved_services(organisation: Any, slug: str) -> models.QuerySet[Service]:
    return Service.objects.approved_for(organisation).filter(slug=slug).order_by()


def project_to_order_for(user: User, path: str) -> Project:
    if project := project_at(path, user, Action.ORDER):
        return project
    if Project.objects.for_user(user).at_path(path).exists():
        raise forbidden(f"Your role in {path} does not allow ordering or booking.")
    message = f"You have no project {path[:130]}. A project is written as organisation/project."
    raise Refusal("not_found", message, field="project", status=404)


def _check_fields(request: OrderRequest, service: Service) -> None:
    taken = KINDS[service.kind].fields
    for name in (field.name for field in fields(request) if field.name not in taken):
        if getattr(request, name) and getattr(request, name) != getattr(DEFAULTS, name):
            raise invalid(name, f"A {Kind(service.kind).label.lower()} does not take {name}.")
    for name, choices in (("plan", Plan), ("beyond_commitment", BeyondCommitment), ("topology", Topology)):
        if getattr(request, name) not in choices.values:
            raise invalid(name, f"Choose one of {', '.join(choices.values)}.")
    if request.architecture and request.architecture not in Architecture.values:
        raise invalid("architecture", f"Choose one of {', '.join(Architecture.values)}.")
    if request.cuda_version and not cuda_release(request.cuda_version):
        raise invalid("cuda_version", "Give a CUDA version such as 12.8.")
    if request.plan != Plan.ON_DEMAND and not KINDS[service.kind].computes:
        raise invalid("plan", f"A {Kind(service.kind).label.lower()} is always on-demand.")


def row_named(rows: models.QuerySet[Row], column: str, name: str | None, field: str) -> Row | None:
    if not name:
        return None
    by_name = {getattr(row, column).casefold(): row for row in rows}
    if name.casefold() in by_name:
        return by_name[name.casefold()]
    close = get_close_matches(name[:100].casefold(), by_name, n=3, cutoff=0.5)
    names = ", ".join(getattr(by_name[key], column) for key in close or list(by_name)[:20])
    hint = f"Did you mean {names}?" if close else f"There are {names or 'none yet'}."
    raise invalid(field, f"There is no {rows.model._meta.verbose_name} called {name[:100]}. {hint}")


def model_named(rows: models.QuerySet[GpuModel], name: str | None, field: str) -> GpuModel | None:
    return (gpu_model_called(name, rows) if name else None) or row_named(rows, "name", name, field)


def pools_open_to(project: Project) -> models.QuerySet[Pool]:
    shared_or_own = models.Q(dedicated_to=None) | models.Q(dedicated_to=project.organisation_id)
    return Pool.objects.in_use().filter(shared_or_own).select_related("site").defer("kubeconfig")


def _enter_models(order: Order, names: list[str]) -> None:
    if order.gpu_model:
        raise invalid("gpu_models", "Give gpu_model or gpu_models, and not both.")
    if len(names) > MAX_MODELS or not all(names):
        raise invalid("gpu_models", f"Name from 1 to {MAX_MODELS} GPU models.")
    known = GpuModel.objects.all()
    named = {model for name in names if (model := model_named(known, name, "gpu_models"))}
    if len(named) == 1:
        order.gpu_model = named.pop()
    else:
        order.gpu_models = sorted(model.name for model in named)


def _enter_pool(order: Order, slug: str) -> None:
    pool = row_named(pools_open_to(order.project), "slug", slug, "pool")
    assert pool
    if order.site and order.site != pool.site:
        raise invalid("pool", f"Pool {pool} is at {pool.site.name}, not at {order.site.name}.")
    order.site, order.pinned_pool = pool.site, pool


def _enter_reservation(order: Order, reservation_id: int) -> None:
    reservation = Reservation.objects.filter(project=order.project, pk=reservation_id).first()
    if reservation is None:
        message = f"{order.project} has no reservation {reservation_id}."
        raise Refusal("not_found", message, field="reservation", status=404)
    if not reservation.takes_orders:
        raise Refusal("reserved", "This reservation takes no more orders.", field="reservation", status=409)
    if order.gpu_models and reservation.gpu_model.name not in order.gpu_models:
        raise invalid("gpu_models", f"The reservation is for {reservation.gpu_model}.")
    order.gpu_models = []
    for field in ("site", "gpu_model"):
        held = getattr(reservation, field)
        if getattr(order, field) not in (None, held):
            raise invalid(field, f"The reservation is for {held.name}.")
        setattr(order, field, held)
    order.reservation = reservation


def _attachments(order: Order, request: OrderRequest) -> list[Attachment]:
    if len(request.volumes) > MAX_VOLUMES or len(set(request.volumes.values())) < len(request.volumes):
        raise invalid("volumes", f"Attach at most {MAX_VOLUMES} volumes, each once.")
    attachments = []
    for path, volume in request.volumes.items():
        if not is_mount_path(path):
            raise invalid("volumes", "Mount each volume at an absolute path, such as /data.")
        attachments.append(Attachment(resource=_pin(order, volume, Kind.VOLUME, "volumes"), mount_path=path))
    for attachment in attachments:
        require_mountable(attachment.resource, order.replicas)
    if request.network is not None:
        attachments.append(Attachment(resource=_pin(order, request.network, Kind.NETWORK, "network")))
    if HOME_PATH in (*request.volumes, *request.mounts):
        order.storage_gib = 0
    order.drafted_resources = [attachment.resource for attachment in attachments]
    return attachments


def _check_mounts(order: Order, request: OrderRequest) -> None:
    if len(order.mounts) > MAX_MOUNTS or len(set(order.mounts.values())) < len(order.mounts):
        raise invalid("mounts", f"Name at most {MAX_MOUNTS} mounts, each once.")
    offered = mounts_offered(order.project) if order.mounts else {}
    for path, name in order.mounts.items():
        if not is_mount_path(path) or path == "/dev/shm":
            raise invalid("mounts", "Put each mount at an absolute path, such as /datasets.")
        if name not in offered:
            there_are = f"There are {', '.join(offered)}." if offered else "Ask an operator to add one."
            raise invalid("mounts", f"No pool has a mount called {name[:63]}. {there_are}")
        # A runtime cannot make a mount point inside a read-only file system, and must not in a shared one.
        others = [
            *request.volumes,
            *([HOME_PATH] if order.storage_gib else []),
            *order.mounts.keys() - {path},
        ]
        if clash := next((other for other in others if f"{other}/".startswith(f"{path}/")), None):
            raise invalid("mounts", f"{name} is at {path}, so nothing else can be mounted at {clash}.")


def _pin(order: Order, resource_id: int, kind: Kind, field: str) -> Order:
    resource = Order.objects.filter(project=order.project, kind=kind, pk=resource_id).with_details().first()
    if resource is None:
        raise Refusal("not_found", f"{order.project} has no {kind} {resource_id}.", field=field, status=404)
    if resource.restorable_until:
        raise Refusal("wrong_state", f"{resource} has ended. Restore it first.", field=field, status=409)
    if resource.state not in (State.STARTING, State.RUNNING) or resource.placement is None:
        raise Refusal(
            "wrong_state",
            f"{resource} is {resource.state}, so it cannot be attached.",
            field=field,
            status=409,
        )
    pool = resource.placement.pool
    where = f"The {kind} {resource} is in pool {pool} at {pool.site.name}"
    if order.pinned_pool not in (None, pool):
        raise invalid(
            field,
            f"{where}, and another of its volumes is in pool {order.pinned_pool}. An order runs in one pool.",
        )
    if order.site and order.site != pool.site:
        raise invalid(field, f"{where}, so the order must run there too, and not at {order.site.name}.")
    order.site, order.pinned_pool = pool.site, pool
    return resource
