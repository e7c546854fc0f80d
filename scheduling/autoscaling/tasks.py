"""Celery tasks that scale pools and inference services."""

import logging

from celery import shared_task
from django.utils import timezone

from common.waking import wake
from scheduling.autoscaling import idle_costs, nodes, replicas, requests
from scheduling.limits import burst
from scheduling.models import ReplicaScaling, State
from scheduling.orders.scaling import replicas_keep, scaled_services

logger = logging.getLogger(__name__)


@shared_task
def groups_scale() -> None:
    """One after the other, or two pools would each buy nodes for the same order."""
    for group in nodes.scaling_groups():
        try:
            nodes.group_scale(group)
        except Exception:
            logger.exception("%s failed; the next pass tries again.", group)
    requests.orphans_close(timezone.now())
    idle_costs.idle_costs_record(timezone.now())
    burst.caps_warn(timezone.now())


@shared_task
def services_scale() -> None:
    for service in scaled_services().select_related("project"):
        replicas_keep(service)
    for scaling_id in ReplicaScaling.objects.filter(order__state=State.RUNNING).values_list("pk", flat=True):
        wake("scheduling.autoscaling.tasks.service_scale", scaling_id)


@shared_task
def service_scale(scaling_id: int) -> None:
    replicas.service_scale(scaling_id)
