"""Removes what belongs to no live placement, and repairs guardrails that have drifted."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from accounts.models import Project
from catalogue.models import Kind
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import RefusedError, path_of
from scheduling.backends.kubernetes.exposure import conceal
from scheduling.backends.kubernetes.namespaces import ensure_project
from scheduling.backends.kubernetes.scene import Scene
from scheduling.backends.kubernetes.workspaces import advertise
from scheduling.models import Order

logger = logging.getLogger(__name__)

REPAIR_BUDGET_S = 1.0


def sweep(scene: Scene) -> None:
    _remove_orphans(scene)
    _withdraw_seats(scene)
    key = f"namespaces of pool {scene.pool.pk}"
    with _logged("list namespaces"):
        _repair(scene, scene.cluster.periodically(key, lambda: _review_namespaces(scene)))
    scene.cluster.forget()


@contextmanager
def _logged(task: str) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        logger.warning("The cluster did not let Berth %s: %s", task, error)


def _remove_orphans(scene: Scene) -> None:
    for owner, pods in scene.pods_by_owner.items():
        if owner is None or owner in scene.owners or all(pod.deleting for pod in pods):
            continue
        namespace, placement = owner
        if not placement.isdecimal():
            continue
        services = {str(entry.service) for entry in scene.entries if entry.kind != Kind.VOLUME}
        selector = f"{names.PLACEMENT}={placement}"
        with _logged(f"remove orphans from {namespace}"):
            for kind in ("VirtualMachineInstance", "PodGroup"):
                with suppress(RefusedError):  # Rights to these are optional.
                    scene.api.delete(path_of(kind, namespace), labelSelector=selector)
            for service in {pod.labels.get(names.SERVICE, "") for pod in pods} - services - {""}:
                conceal(scene, namespace, service)
            # Pods go last, since they are the only sign that anything is left.
            for kind in ("Secret", "Service", "Pod"):
                scene.api.delete(path_of(kind, namespace), labelSelector=selector)


def _withdraw_seats(scene: Scene) -> None:
    if not scene.nodes.seats:
        return
    workspaces = scene.pool.placements.live().filter(order__kind=Kind.WORKSPACE, stop_requested_at=None)
    wanted = {
        (seat["node"], names.seat_resource(names.workspace_namespace(scene.options.prefix, order)))
        for order, seats in workspaces.values_list("order", "seats")
        for seat in seats
    }
    for node, resource in set(scene.nodes.seats) - wanted:
        if names.is_own_namespace(scene.options.prefix, resource.removeprefix(names.seat_resource(""))):
            with _logged(f"withdraw {resource} from {node}"):
                advertise(scene, node, resource, None)


def _review_namespaces(scene: Scene) -> list[Project]:
    """Deletes workspaces whose order is over, and returns the projects that have a namespace."""
    prefix, projects = scene.options.prefix, []
    query = {"labelSelector": f"{names.INSTANCE}={prefix}", "fieldSelector": "status.phase=Active"}
    for namespace in scene.api.items(path_of("Namespace"), **query):
        name, labels = namespace["metadata"]["name"], namespace["metadata"]["labels"]
        if not names.is_own_namespace(prefix, name):
            continue
        owner = names.namespace_owner(name)
        if name == names.project_namespace(prefix, owner):
            projects.append(owner)
        elif (
            labels.get(names.POOL) == str(scene.pool.pk)
            and not Order.objects.live().filter(pk=owner).exists()
        ):
            scene.api.delete(path_of("Namespace", name=name))
    # A namespace with live work is Berth's even if someone has removed the label that says so.
    projects += (
        scene.pool.placements.live()
        .exclude(order__kind=Kind.WORKSPACE)
        .values_list("order__project", flat=True)
    )
    return list(Project.objects.filter(pk__in=set(projects)).select_related("organisation"))


def _repair(scene: Scene, due: list[Project]) -> None:
    """Takes projects off the list, over as many passes as it needs."""
    deadline = time.monotonic() + REPAIR_BUDGET_S
    while due and time.monotonic() < deadline:
        project = due.pop()
        with _logged(f"repair the guardrails of {project}"):
            ensure_project(scene, project)
