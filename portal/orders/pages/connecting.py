"""Instructions for connecting to each kind of order."""

from collections.abc import Callable
from dataclasses import dataclass

from django.http import HttpRequest
from django.urls import reverse

from catalogue.models import Kind
from common.restriction import is_restricted, withheld
from portal.web.origins import NO_DOMAIN, origin_for
from scheduling.models import Order, State
from scheduling.orders.named_services import named_service_of
from scheduling.orders.ports import SSH_PORT
from scheduling.orders.subdomains import Endpoint, endpoints_of

UNPRIVILEGED = 2200  # a forwarded port below 1024 gets this added


@dataclass(frozen=True)
class Step:
    text: str
    code: str = ""
    link: str = ""
    link_text: str = ""


def open_link(request: HttpRequest, order: Order) -> str:
    """Where a notebook's Open button leads."""
    first = next(iter(endpoints_of(order)), None) if order.kind == Kind.NOTEBOOK else None
    if first and first.subdomain and origin_for(request, first.subdomain):
        return reverse("open", args=[first.subdomain])
    return ""


def connection_steps(request: HttpRequest, order: Order) -> list[Step]:
    if not order.is_live:
        return []
    if order.kind in EXPLAINED:
        return EXPLAINED[order.kind](order)
    if is_restricted():
        return [Step(withheld("Its addresses and tokens").message)]
    steps = _serving_steps(request, order)
    if service := named_service_of(order):
        callers = (
            "Anyone may call it" if service.is_public else "It takes your API token, or a key of its own"
        )
        text = f"The next order of this name keeps the URL. {callers}."
        steps.append(Step(text, link=service.get_absolute_url(), link_text="Keys and access"))
    return steps


def _serving_steps(request: HttpRequest, order: Order) -> list[Step]:
    promise, steps_for = SERVED[order.kind]
    if order.state != State.RUNNING or order.placement is None:
        return [Step(f"{promise} appears here while it runs.")]
    if order.placement.pool.can.simulated:
        return [Step(f"This pool is simulated, so nothing answers. {promise} appears here on a real one.")]
    # The first of each port's endpoints stands for all its replicas.
    by_port: dict[object, Endpoint] = {}
    for endpoint in endpoints_of(order):
        by_port.setdefault(endpoint.port or endpoint.label, endpoint)
    urls = {each: origin_for(request, each.subdomain) for each in by_port.values() if each.subdomain}
    steps = [step for each in by_port.values() for step in steps_for(order, each, urls.get(each))]
    if urls and not any(urls.values()):
        steps.insert(0, Step(NO_DOMAIN))
    return steps or [Step("It serves no port of its own.")]


def _job(order: Order) -> list[Step]:
    text = (
        "Each replica gets MASTER_ADDR, MASTER_PORT, NNODES, NODE_RANK and NPROC_PER_NODE, "
        "also under the PET_ names that torchrun reads. So this needs no options:"
    )
    steps = [Step("Follow its output in a terminal:", f"berthctl logs -f {order.pk}")]
    if order.state == State.RUNNING and order.placement and not order.placement.pool.can.simulated:
        commands = f"berthctl exec {order.pk}\nberthctl port-forward {order.pk} 6006"
        steps.append(Step("Open a shell in it, or forward a port such as TensorBoard's:", commands))
    return [*steps, Step(text, "torchrun train.py")] if order.total_gpus > 1000 else steps


def _volume(order: Order) -> list[Step]:
    text = "Give it a mount path in a new order's form, or over REST. That order then runs in its pool."
    return [Step(text, f'"volumes": {{"/data": {order.pk}}}')]


def _network(order: Order) -> list[Step]:
    text = "Pick it in a new order's form, or over REST. Orders on it reach each other, and run in its pool."
    return [Step(text, f'"network": {order.pk}')]


def _local(endpoint: Endpoint) -> int:
    port = endpoint.port or 0
    return port if port >= 1024 else UNPRIVILEGED + port


def _forward(order: Order, endpoint: Endpoint) -> str:
    return f"berthctl port-forward {order.pk} {_local(endpoint)}:{endpoint.port}"


def _linked(text: str, code: str, endpoint: Endpoint, url: str) -> Step:
    return Step(text, code, reverse("open", args=[endpoint.subdomain]), url)


def _notebook(order: Order, endpoint: Endpoint, url: str | None) -> list[Step]:
    if url:
        return [
            _linked("JupyterLab is at", "", endpoint, url),
            Step("Open leads straight in, and so does this:", f"berthctl open {order.pk}"),
        ]
    return [
        Step(
            f"Forward its port, then browse to http://localhost:{_local(endpoint)}:",
            _forward(order, endpoint),
        ),
        Step("Log in with the notebook's token:", order.access_token),
    ]


def _served(order: Order, endpoint: Endpoint, url: str | None) -> list[Step]:
    if endpoint.port in (None, SSH_PORT):
        proxy = f"berthctl port-forward {order.pk} {SSH_PORT} --stdio"
        command = f"ssh -o ProxyCommand='{proxy}' USER@order-{order.pk}"
        directly = [] if endpoint.port else [Step("Or, on its network:", f"ssh USER@{endpoint.address}")]
        return [Step("Log in with your key, as the image's default user:", command), *directly]
    curl = f'curl {url} -H "Authorization: Bearer $BERTH_TOKEN"'
    steps = [_linked(f"Port {endpoint.port} is at", curl, endpoint, url)] if url else []
    if not (url and order.kind == Kind.INFERENCE):
        text = "If it does not speak HTTP, forward it:" if url else f"Forward port {endpoint.port}:"
        steps.append(Step(text, _forward(order, endpoint)))
    if not endpoint.address.removeprefix("http://").startswith("127.0.0.1:"):
        steps.append(Step(f"On the pool's own network it is at {endpoint.address}."))
    return steps


def _workspace(order: Order, endpoint: Endpoint, url: str | None) -> list[Step]:
    text = f"Its namespace is {endpoint.address}. Download a short-lived kubeconfig, then use kubectl, Helm or Ray:"
    return [Step(text, f"export KUBECONFIG=$PWD/berth-workspace-{order.pk}.kubeconfig\nkubectl get pods")]


EXPLAINED: dict[str, Callable[[Order], list[Step]]] = {
    Kind.JOB: _job,
    Kind.VOLUME: _volume,
    Kind.NETWORK: _network,
}
SERVED: dict[str, tuple[str, Callable[[Order, Endpoint, str | None], list[Step]]]] = {
    Kind.NOTEBOOK: ("The link to JupyterLab", _notebook),
    Kind.INFERENCE: ("The URL in front of its replicas", _served),
    Kind.CONTAINER: ("The URL of each port", _served),
    Kind.WORKSPACE: ("Its namespace, with a kubeconfig to download,", _workspace),
    Kind.VM: ("The SSH command", _served),
    Kind.MACHINE: ("The SSH command", _served),
}
