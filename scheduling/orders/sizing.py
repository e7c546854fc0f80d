"""From the sizes that a customer names, and a service's defaults, to what each replica needs."""

from dataclasses import replace
from decimal import Decimal

from catalogue.models import GpuModel, Kind, Service
from common.errors import Refusal, invalid
from common.times import duration_text
from common.units import WHOLE, from_thousandths, to_mib, to_thousandths
from scheduling.models import Order, Signal
from scheduling.models.orders import MAX_PRIORITY
from scheduling.orders.kinds import KINDS
from scheduling.orders.request import OrderRequest

# Far above any real machine, and far below what the database's integers hold.
LIMITS = {
    "gpus": 1024,
    "cpus": 100_000,
    "memory_gib": 1_000_000,
    "min_gpu_memory_gib": 100_000,
    "rdma": 100_000,
    "storage_gib": 10_000_000,
    "max_retries": 100,
    "time_limit_s": 10 * 366 * 24 * 3600,
}
HOME_GIB = 20
SIGNAL_BEFORE_S = 300


def size_order(order: Order, request: OrderRequest, *, is_step: bool = False) -> None:
    """A chain's step may ask for no GPU, whatever sizes its service has."""
    service = order.service
    for field, most in LIMITS.items():
        amount = getattr(request, field)
        if amount is not None and not (Decimal(amount).is_finite() and 0 <= amount <= most):
            raise invalid(field, f"Give a number from 0 to {most:,}.")
    if not 1 <= request.replicas <= service.max_replicas:
        raise invalid("replicas", f"{service.name} takes from 1 to {service.max_replicas} replicas.")
    order.replicas, order.rdma, order.max_retries = request.replicas, request.rdma, request.max_retries
    order.time_limit_s = _time_limit(service, request.time_limit_s)
    order.priority = checked_priority(request.priority)
    _set_signal(order, request)
    order.storage_gib = _storage(order.kind, request.storage_gib)
    order.gpus = order.cpus = order.memory_mib = 0
    if not KINDS[order.kind].computes:
        return
    if service.sizes and "size" in KINDS[order.kind].fields:
        order.size = request.size or min(
            service.sizes, key=lambda name: (service.sizes[name]["gpus"], service.sizes[name]["cpus"])
        )
        request = _with_named_size(service, request, order.size)
    elif request.size:
        raise invalid("size", f"{service.name} has no named sizes.")
    order.mig_profile = request.mig_profile or ""
    if order.mig_profile:
        order.gpus = _slice_share(order, request)
    elif request.gpus != 0 or not is_step:
        order.gpus = _gpus(order, request)
    order.whole_node = request.whole_node or order.kind == Kind.MACHINE
    if order.gpus % WHOLE and (order.whole_node or KINDS[order.kind].whole_cards):
        raise invalid("gpus", "This needs whole GPUs.")
    order.min_gpu_memory_mib = to_mib(request.min_gpu_memory_gib or 0)
    if order.kind == Kind.MACHINE:
        return
    cards = Decimal(order.gpus or WHOLE) / WHOLE  # work without a GPU gets one GPU's worth by default
    order.cpus = to_thousandths(service.cpus_per_gpu * cards if request.cpus is None else request.cpus)
    order.memory_mib = to_mib(
        service.memory_gib_per_gpu * cards if request.memory_gib is None else request.memory_gib
    )


def _time_limit(service: Service, asked: int | None) -> int | None:
    if asked is None:
        return service.usual_s
    if asked < 1:
        raise invalid("time_limit_s", "A time limit is at least 1 second.")
    if service.longest_s and asked > service.longest_s:
        raise invalid("time_limit_s", f"{service.name} runs for at most {duration_text(service.longest_s)}.")
    return asked


def checked_priority(priority: int) -> int:
    if abs(priority) > MAX_PRIORITY:
        raise invalid("priority", f"Give a number from -{MAX_PRIORITY} to {MAX_PRIORITY}.")
    return priority


def _set_signal(order: Order, request: OrderRequest) -> None:
    """Either field asks for one, and the other then has a default."""
    if not (request.signal or request.signal_before_s) or not order.time_limit_s:
        return
    order.signal = (request.signal or Signal.USR1).upper().removeprefix("SIG")
    if order.signal not in Signal.values:
        raise invalid("signal", f"Choose one of {', '.join(Signal.values)}.")
    order.signal_before_s = request.signal_before_s or min(SIGNAL_BEFORE_S, order.time_limit_s // 2)
    if not 0 < order.signal_before_s < order.time_limit_s:
        raise invalid(
            "signal_before_s", f"Give less than its time limit of {duration_text(order.time_limit_s)}."
        )


def _storage(kind: str, asked: int | None) -> int:
    if kind == Kind.VOLUME and not asked:
        raise invalid("storage_gib", "Give the volume's size in GiB.")
    return HOME_GIB if asked is None and kind == Kind.NOTEBOOK else asked or 0


def _with_named_size(service: Service, request: OrderRequest, name: str) -> OrderRequest:
    if name not in service.sizes:
        raise invalid("size", f"The sizes are {', '.join(service.sizes)}.")
    for field, amount in service.sizes[name].items():
        if getattr(request, field) not in (None, amount):
            raise invalid(field, f"The size {name} sets this to {amount}.")
    return replace(request, **service.sizes[name])


def _gpus(order: Order, request: OrderRequest) -> int:
    offered = [] if order.size else [to_thousandths(size) for size in order.service.gpus]
    if request.gpus is None:
        return offered[0] if offered else WHOLE
    gpus = to_thousandths(request.gpus)
    if gpus > WHOLE and gpus % WHOLE:
        raise invalid("gpus", "Ask for a whole number of GPUs, or for a share of one.")
    if offered and gpus not in offered:
        sizes = ", ".join(str(from_thousandths(size)) for size in sorted(offered))
        raise invalid(
            "gpus", f"{order.service.name} comes with {sizes} GPUs a replica. For more, add replicas."
        )
    return gpus


def _slice_share(order: Order, request: OrderRequest) -> int:
    """A profile's name can mean another share on another model. The engine counts the one that it places."""
    service, name = order.service, order.mig_profile
    if service.mig_profiles and name not in service.mig_profiles:
        raise invalid("mig_profile", f"{service.name} offers {', '.join(service.mig_profiles)}.")
    named = GpuModel.objects.filter(name__in=order.model_names)
    models = list(named or service.gpu_models.all() or GpuModel.objects.all())
    shares = [profile.share for model in models if (profile := model.profiles.get(name))]
    if not shares:
        known = sorted({profile for model in models for profile in model.profiles})
        hint = f"There are {', '.join(known)}." if known else "These GPUs cannot be sliced."
        raise Refusal("no_capable_pool", f"There is no such MIG profile here. {hint}", field="mig_profile")
    if request.gpus is not None and to_thousandths(request.gpus) not in (WHOLE, *shares):
        raise invalid("gpus", "A replica with a MIG profile is one slice: leave the GPUs out.")
    return min(shares)
