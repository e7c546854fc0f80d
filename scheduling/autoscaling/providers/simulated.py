"""The node provider of simulated pools."""

from datetime import timedelta

from django.utils import timezone

from common.units import WHOLE
from scheduling.autoscaling.providers.interface import Provider, Seen, Wanted
from scheduling.inventory.reports import CardReport, NodeReport, nodes_record


class SimulatedProvider(Provider):
    """Nodes appear after the group's usual time, and go at once."""

    def converge(self, wanted: Wanted) -> Seen:
        group, pool = self.group, self.group.pool
        pool.nodes.filter(name__in=wanted.leaving).update(missing=True)
        reports = [
            NodeReport(
                f"{pool.slug}-{request.pk}-{number + 1}",
                group.cpus * WHOLE,
                group.memory_gib * 1024,
                group.gpu_model.name,
                cards=tuple(map(CardReport, range(group.gpus))),
                rdma=group.rdma,
                architecture=group.architecture,
            )
            for request in wanted.requests
            if request.asked_at + timedelta(minutes=group.provision_minutes) <= timezone.now()
            for number in range(request.arrived, request.arrived + request.outstanding)
        ]
        if reports:
            nodes_record(pool=pool, reports=reports)
        return Seen()
