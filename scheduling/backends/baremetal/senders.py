"""Reads, in one query, the agent that sends a report and the few settings that its answer depends on."""

from typing import Any, NamedTuple

from django.db.models import Exists, QuerySet, Subquery

from accounts.models import Installation
from common.compiled import compiled
from scheduling.backends.baremetal.agents import authenticated
from scheduling.models import Agent, HostVolume, Policy
from scheduling.orders.activity import THRESHOLDS

SETTINGS: dict[Any, tuple[str, ...]] = {
    Installation: ("standby", "in_control_since", "cycled_at"),
    Policy: THRESHOLDS,
}


class Sender(NamedTuple):
    agent: Agent
    installation: Installation  # with only its `SETTINGS`, as the policy
    policy: Policy
    has_volumes: bool


def sender_authenticate(node_id: int, credential: str) -> Sender:
    agent: Any = authenticated(_agents_with_settings(node_id), credential)
    installation, policy = (
        model(**{name: value for name in names if (value := getattr(agent, name)) is not None})
        for model, names in SETTINGS.items()
    )
    return Sender(
        agent, installation if agent.in_control_since else Installation.saved(), policy, agent.has_volumes
    )


@compiled
def _agents_with_settings(node_id: int) -> QuerySet[Agent]:
    settings = {
        name: Subquery(model.objects.values(name)) for model, names in SETTINGS.items() for name in names
    }
    agents = Agent.objects.defer("inventory").filter(node=node_id).order_by()
    return agents.annotate(**settings, has_volumes=Exists(HostVolume.objects.filter(node=node_id)))
