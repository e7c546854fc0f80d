"""The bare-metal back end. It only reads and writes rows: agents fetch theirs, and a task works on machines."""

from collections.abc import Callable, Sequence
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from catalogue.models import Kind
from scheduling.backends import reach
from scheduling.backends.baremetal.availability import availability_refresh, silent_hosts_give_up
from scheduling.backends.baremetal.containers import containers_converge
from scheduling.backends.baremetal.files import volume_helper
from scheduling.backends.baremetal.leases import lease_converge, unproven_steps_stop
from scheduling.backends.baremetal.ownership import host_holdings
from scheduling.backends.baremetal.services import ready_containers
from scheduling.backends.baremetal.tunnels import replica_on_host
from scheduling.backends.baremetal.volumes import volume_converge, volume_erase
from scheduling.backends.interface import Backend, Holdings
from scheduling.models import Order, Placement, Replica
from scheduling.orders.evidence import Observation

BY_KIND: dict[str, Callable[[Placement, datetime], Observation]] = {
    Kind.MACHINE: lease_converge,
    Kind.VOLUME: volume_converge,
}


class BareMetalBackend(Backend):
    def wanted(self, placements: QuerySet[Placement]) -> QuerySet[Placement]:
        """Work that is simply running needs nothing."""
        stirring = Replica.objects.filter(placement__in=placements).exclude(
            state=Replica.State.RUNNING, ended_at=None, error=""
        )
        changing = Q(started_at=None) | Q(stop_requested_at__isnull=False) | Q(shrinks_to__isnull=False)
        changing |= Q(order__revision__gt=1) | Q(order__host_volume__missing_since__isnull=False)
        return placements.filter(changing | Q(pk__in=stirring.values("placement")))

    def ready_replicas(self, placement: Placement) -> Sequence[int]:
        if placement.order.kind != Kind.INFERENCE:
            return super().ready_replicas(placement)
        return list(ready_containers().filter(placement=placement).values_list("number", flat=True))

    def converge(self, placements: Sequence[Placement]) -> Sequence[Observation]:
        now = timezone.now()
        silent_hosts_give_up(self.pool, now)
        availability_refresh(self.pool.nodes.all(), now)
        return [BY_KIND.get(run.order.kind, containers_converge)(run, now) for run in placements]

    def holdings(self) -> Holdings:
        return host_holdings(self.pool, timezone.now())

    def take_over(self) -> None:
        """Each host changes over with the first answer that it gets."""
        unproven_steps_stop(self.pool, timezone.now())

    def purge(self, volume: Order) -> bool:
        return volume_erase(volume)

    def replica(self, placement: Placement, index: int) -> reach.Replica:
        return replica_on_host(placement, index)

    def volume_helper(self, placement: Placement) -> reach.Replica:
        return volume_helper(placement)
