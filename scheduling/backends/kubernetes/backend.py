"""The Kubernetes back end: syncs a pool's placements with its cluster."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from types import ModuleType

from django.db import InterfaceError, OperationalError
from django.db.models import Prefetch, QuerySet
from pydantic import ValidationError

from catalogue.models import Kind
from common.errors import Refusal
from scheduling.backends.interface import Backend, Holdings, UnreachableError
from scheduling.backends.kubernetes import containers, names, networks, vms, volumes, workspaces
from scheduling.backends.kubernetes.api import RefusedError
from scheduling.backends.kubernetes.claims import Claim
from scheduling.backends.kubernetes.cluster import Cluster, connect
from scheduling.backends.kubernetes.inventory import Survey
from scheduling.backends.kubernetes.namespaces import is_quota_refusal
from scheduling.backends.kubernetes.options import Options
from scheduling.backends.kubernetes.ownership import cluster_holdings
from scheduling.backends.kubernetes.policies import cluster_guardrails
from scheduling.backends.kubernetes.runs import Run, namespace_of, runs_of
from scheduling.backends.kubernetes.snapshot import ClusterSnapshot
from scheduling.backends.kubernetes.sweeping import sweep
from scheduling.backends.kubernetes.teardown import StuckError
from scheduling.backends.kubernetes.tunnels import PodReplica, VmReplica
from scheduling.backends.kubernetes.volume_helper import volume_helper
from scheduling.backends.kubernetes.work_queue import Entry
from scheduling.backends.reach import Replica, not_available
from scheduling.inventory.reports import NodeReport
from scheduling.models import Attachment, Order, Placement
from scheduling.orders.evidence import Cause, Observation

logger = logging.getLogger(__name__)

# What is not reached in this time is left to the next pass, so that what was seen gets recorded.
PASS_BUDGET_S = 5.0
# Each has `keep(run)` and `remove(run)`. All other kinds are containers.
DRIVERS: dict[str, ModuleType] = {
    Kind.WORKSPACE: workspaces,
    Kind.VM: vms,
    Kind.VOLUME: volumes,
    Kind.NETWORK: networks,
}


class KubernetesBackend(Backend):
    @cached_property
    def options(self) -> Options:
        try:
            return Options.model_validate(self.pool.options)
        except ValidationError as error:
            first = error.errors()[0]
            raise UnreachableError(
                f"Its options are wrong. {'.'.join(map(str, first['loc']))}: {first['msg']}"
            ) from None

    @cached_property
    def cluster(self) -> Cluster:
        return connect(self.pool.kubeconfig)

    @cached_property
    def snapshot(self) -> ClusterSnapshot:
        """A back end is made for one pass, so this is read once."""
        with self._rights_needed():
            # It also shows that the cluster answers: a watch can hang unnoticed for a minute.
            self._claim.require()
            for guardrail in cluster_guardrails(self.options.prefix):
                self.cluster.ensure(guardrail)
            snapshot = ClusterSnapshot(self.pool, self.options, self.cluster)
            self._claim.advance([entry.placement for entry in snapshot.entries])
        return snapshot

    @cached_property
    def _claim(self) -> Claim:
        return Claim(self.cluster.api, self.pool, self.options.prefix)

    @contextmanager
    def _rights_needed(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            raise UnreachableError(f"{error}. Run `berth kubernetes_check {self.pool}`.") from None

    @cached_property
    def _survey(self) -> Survey:
        return Survey(self.snapshot)

    @cached_property
    def _due(self) -> dict[int, Entry]:
        return self.snapshot.memory.work_queue.due(self.snapshot.entries, self.snapshot.pods_by_owner)

    def inventory(self) -> Sequence[NodeReport] | None:
        self.inventory_is_complete = self._survey.is_complete
        reports = self._survey.reports()
        return reports if reports or self.inventory_is_complete else None

    def wanted(self, placements: QuerySet[Placement]) -> QuerySet[Placement]:
        # Many runs share these rows, which a join would build again for each.
        shared = ("order__project__organisation", "order__service", "gpu_model")
        attached = Prefetch("order__attachments", Attachment.objects.select_related("resource"), "attached")
        due = placements.filter(pk__in=self._due).select_related(None).select_related("order")
        return due.prefetch_related(*shared, attached)

    def converge(self, placements: Sequence[Placement]) -> Sequence[Observation]:
        self._survey.recorded()
        runs = {run.placement.pk: run for run in runs_of(self.snapshot, placements)}
        deadline, observations = time.monotonic() + PASS_BUDGET_S, {}
        with self.snapshot.writes as writes:
            for run in (runs[placement] for placement in self._due if placement in runs):
                observations[run.placement.pk] = self._converge(run)
                if time.monotonic() > deadline:
                    break
        observations |= {pk: self._troubled(runs[pk], error) for pk, error in writes.errors.items()}
        queue = self.snapshot.memory.work_queue
        for pk, seen in observations.items():
            if runs[pk].is_unfinished:
                queue.put_back(self._due[pk])
            else:
                queue.visited(self._due[pk], runs[pk].pods, settled=_is_settled(runs[pk], seen))
        self.has_more = queue.has_new(self.snapshot.entries)
        sweep(self.snapshot)
        return list(observations.values())

    def holdings(self) -> Holdings:
        with self._rights_needed():
            is_anothers = self._claim.is_anothers()
            return cluster_holdings(self.cluster.api, self.pool, self.options.prefix, is_anothers=is_anothers)

    def take_over(self) -> None:
        with self._rights_needed():
            self._claim.take()

    def purge(self, volume: Order) -> bool:
        return volumes.purge(self.snapshot, volume)

    def replica(self, placement: Placement, index: int) -> Replica:
        order = placement.order
        if order.kind in (Kind.WORKSPACE, Kind.NETWORK):
            raise not_available(f"A {Kind(order.kind).label} has no container of Berth's to connect to.")
        return (VmReplica if order.kind == Kind.VM else PodReplica)(
            self.pool.kubeconfig,
            namespace_of(placement, self.options.prefix),
            names.pod_name(order.pk, placement.pk, index),
            self.options.pods_routable,
        )

    def volume_helper(self, placement: Placement) -> Replica:
        return volume_helper(placement, self.options, namespace_of(placement, self.options.prefix))

    def kubeconfig(self, placement: Placement) -> str:
        namespace = namespace_of(placement, self.options.prefix)
        try:
            return workspaces.kubeconfig(self.cluster.api, self.options, namespace)
        except RefusedError as error:
            raise Refusal("not_available", f"The cluster gave no credentials: {error}", status=409) from None

    def _converge(self, run: Run) -> Observation:
        driver, placement = DRIVERS.get(run.order.kind, containers), run.placement
        try:
            return driver.remove(run) if placement.must_stop else driver.keep(run)
        except (UnreachableError, InterfaceError, OperationalError):
            raise
        except Exception as error:
            return self._troubled(run, error)

    def _troubled(self, run: Run, error: Exception) -> Observation:
        run.is_unfinished = False
        if isinstance(error, StuckError):
            return run.seen(teardown_error=str(error))
        if isinstance(error, Refusal):
            return run.failed(Cause.BAD_REQUEST, error.message)
        if isinstance(error, RefusedError):
            return self._refused(run, error)
        logger.error("%s could not be handled; the next pass tries again.", run.placement, exc_info=error)
        return run.seen()

    def _refused(self, run: Run, error: RefusedError) -> Observation:
        if is_quota_refusal(error) and not (run.placement.must_stop or run.placement.started_at):
            # Berth admitted it under the same quota. The cluster's count lags, by minutes after an outage.
            return run.seen(note="It waits for the cluster to count the project's quota as free.")
        # The namespace or Berth's rights in it may have been removed, so all is applied again.
        self.cluster.forget(f"/{run.namespace}/")
        if not self.snapshot.has_namespace(run.namespace) and (
            run.placement.must_stop or run.placement.started_at
        ):
            return run.seen(gone=True)
        if run.placement.must_stop:
            return run.seen(teardown_error=f"The cluster refused to remove it: {error}")
        if run.placement.started_at:
            return run.seen(note=f"The cluster refused a change to it: {error}")
        return run.failed(Cause.REFUSED, str(error))


def _is_settled(run: Run, seen: Observation) -> bool:
    """Whether nothing more will come of it until a pod or a row changes."""
    if not run.placement.started_at or run.placement.must_stop or seen.ending or seen.gone or seen.note:
        return False
    if run.placement.shrinks_to:
        return False
    return run.order.kind == Kind.WORKSPACE or all(pod.phase == "Running" for pod in run.pods)
