"""Removes what is left of the pool's earlier placements, and repairs guardrails that have drifted."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from accounts.models import Project
from catalogue.models import Kind
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import RefusedError, path_of
from scheduling.backends.kubernetes.exposure import conceal, remove_ingresses
from scheduling.backends.kubernetes.namespaces import ensure_project
from scheduling.backends.kubernetes.ownership import own_among
from scheduling.backends.kubernetes.snapshot import ClusterSnapshot
from scheduling.backends.kubernetes.views import PodView, view_pod
from scheduling.backends.kubernetes.work_queue import Owner
from scheduling.backends.kubernetes.workspaces import advertise
from scheduling.models import Log, Order

logger = logging.getLogger(__name__)

REPAIR_BUDGET_S = 1.0


def sweep(snapshot: ClusterSnapshot) -> None:
    _remove_orphans(snapshot)
    snapshot.cluster.logs.tidy()
    _withdraw_pins(snapshot)
    key = f"namespaces of pool {snapshot.pool.pk}"
    with _logged("list namespaces"):
        _repair(snapshot, snapshot.cluster.periodically(key, lambda: _review_namespaces(snapshot)))
    snapshot.cluster.forget()


@contextmanager
def _logged(task: str) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        logger.warning("The cluster did not let Berth %s: %s", task, error)


def _own(snapshot: ClusterSnapshot, owners: Collection[Owner]) -> set[Owner]:
    return own_among(snapshot.pool, snapshot.options.prefix, owners) if owners else set()


def _remove_orphans(snapshot: ClusterSnapshot) -> None:
    left = [
        owner
        for owner, pods in snapshot.pods_by_owner.items()
        if owner and owner[1] and owner not in snapshot.owners and not all(pod.deleting for pod in pods)
    ]
    left += [
        owner
        for owner, claims in snapshot.claims_by_owner.items()
        if owner not in snapshot.owners
        and owner[1]
        and names.is_own_namespace(snapshot.options.prefix, owner[0])
        and any(claim.pool == str(snapshot.pool.pk) and not claim.deleted_at for claim in claims)
    ]
    for namespace, placement in _own(snapshot, left):
        pods = snapshot.pods_by_owner.get((namespace, placement), [])
        services = {str(entry.service) for entry in snapshot.entries if entry.kind != Kind.VOLUME}
        selector = f"{names.PLACEMENT}={placement}"
        with _logged(f"remove orphans from {namespace}"):
            if _keeps_a_log(snapshot, namespace, int(placement), pods):
                continue
            for kind in ("VirtualMachineInstance", "PodGroup", "ComputeDomain", "ResourceClaim"):
                with suppress(RefusedError):  # Rights to these are optional.
                    snapshot.api.delete(path_of(kind, namespace), labelSelector=selector)
            for service in {pod.labels.get(names.SERVICE, "") for pod in pods} - services - {""}:
                conceal(snapshot, namespace, service)
            # Pods go last, since they are the only sign that anything is left.
            for kind in ("Secret", "Service", "Pod"):
                snapshot.api.delete(path_of(kind, namespace), labelSelector=selector)


def _keeps_a_log(snapshot: ClusterSnapshot, namespace: str, placement: int, pods: list[PodView]) -> bool:
    """A run that has ended gives its devices back at once, and its pods stay until their logs are saved."""
    own = {"placement__pool": snapshot.pool, "placement__order__project": names.namespace_owner(namespace)}
    if not Log.objects.filter(placement=placement, closed=False, **own).exists():
        return False
    if any(pod.may_hold_devices for pod in pods):
        # This process's mirror may be behind the one that saw them end.
        listed = snapshot.api.items(path_of("Pod", namespace), labelSelector=f"{names.PLACEMENT}={placement}")
        return not any(view_pod(pod).may_hold_devices for pod in listed)
    snapshot.cluster.logs.follow(placement, pods)
    return any(map(snapshot.cluster.logs.still_need, pods))


def _withdraw_pins(snapshot: ClusterSnapshot) -> None:
    if not snapshot.nodes.pins:
        return
    workspaces = snapshot.pool.placements.live().filter(order__kind=Kind.WORKSPACE, stop_requested_at=None)
    wanted = {
        (assignment["node"], names.pin_resource(names.workspace_namespace(snapshot.options.prefix, order)))
        for order, assignments in workspaces.values_list("order", "assignments")
        for assignment in assignments
    }
    for node, resource in set(snapshot.nodes.pins) - wanted:
        namespace = resource.removeprefix(names.pin_resource(""))
        if names.is_own_namespace(snapshot.options.prefix, namespace) and _own(snapshot, [(namespace, "")]):
            with _logged(f"withdraw {resource} from {node}"):
                advertise(snapshot, node, resource, None)


def _review_namespaces(snapshot: ClusterSnapshot) -> list[Project]:
    """Deletes workspaces whose order is over, and returns the projects that have a namespace."""
    prefix, projects = snapshot.options.prefix, []
    query = {"labelSelector": f"{names.INSTANCE}={prefix}", "fieldSelector": "status.phase=Active"}
    for namespace in snapshot.api.items(path_of("Namespace"), **query):
        name, labels = namespace["metadata"]["name"], namespace["metadata"]["labels"]
        if not names.is_own_namespace(prefix, name):
            continue
        owner = names.namespace_owner(name)
        if name == names.project_namespace(prefix, owner):
            projects.append(owner)
        elif (
            labels.get(names.POOL) == str(snapshot.pool.pk)
            and not Order.objects.live().filter(pk=owner).exists()
            and _own(snapshot, [(name, "")])
        ):
            snapshot.api.delete(path_of("Namespace", name=name))
    # A namespace with live work is Berth's even if someone has removed the label that says so.
    projects += (
        snapshot.pool.placements.live()
        .exclude(order__kind=Kind.WORKSPACE)
        .values_list("order__project", flat=True)
    )
    return list(Project.objects.filter(pk__in=set(projects)).select_related("organisation"))


def _repair(snapshot: ClusterSnapshot, due: list[Project]) -> None:
    """Takes projects off the list, over as many passes as it needs."""
    deadline, options = time.monotonic() + REPAIR_BUDGET_S, snapshot.options
    while due and time.monotonic() < deadline:
        project = due.pop()
        with _logged(f"repair the guardrails of {project}"):
            ensure_project(snapshot, project)
        # Whatever the pool's options say now. A cluster that never had any may not have given the right.
        with (
            _logged(f"remove the ingresses of {project}")
            if options.ingress_domain
            else suppress(RefusedError)
        ):
            remove_ingresses(snapshot, names.project_namespace(options.prefix, project.pk))
