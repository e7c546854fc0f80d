"""What a back end can do. Code outside `scheduling.backends` asks this, and never compares a back end's name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from django.db.models import Q


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    kinds: frozenset[str]  # the kinds of service that it runs
    simulated: bool = False  # it runs no code, and operators type its nodes in
    cluster: bool = False  # it is reached with a kubeconfig, and its nodes and telemetry are read from there
    agents: bool = False  # its hosts join with a token, and may have a management controller
    exact_devices: bool = True  # Berth picks the cards, so it may also share and cut them
    autoscaling: bool = False
    one_address: bool = False  # a service's replicas, extra ones too, answer at one address


# By the back end's name. `scheduling.backends.registry` fills it as Berth starts.
CAPABILITIES: dict[str, Capabilities] = {}


def backends_that(can: Callable[[Capabilities], bool]) -> frozenset[str]:
    return frozenset(name for name, capabilities in CAPABILITIES.items() if can(capabilities))


def pools_with(capability: str, path: str = "") -> Any:
    """A filter for pools, or for rows that reach their pool by a `path` such as "pool__"."""
    return Q(**{f"{path}backend__in": sorted(backends_that(lambda can: getattr(can, capability)))})


@dataclass(frozen=True, kw_only=True)
class HostAbilities:
    """What a host's agent has stated, kept in its node's `details`. The defaults are those of protocol 1."""

    protocol: int = 1
    subnets: str = ""  # the range that its runs' networks are cut from
    gang_network: str = "host"  # empty if gangs get a network of their own
    publish_ports: bool = True  # on its own address, and not only on loopback
    volumes_gib: int = 0
    read_only_mounts: Sequence[str] = ()
    writable_mounts: Sequence[str] = ()

    @classmethod
    def of(cls, details: Mapping[str, Any]) -> Self:
        return cls(**details.get("agent", {}))

    @property
    def is_outdated(self) -> bool:
        return self.protocol < 2

    @property
    def has_line(self) -> bool:
        """Whether it keeps a connection to the gateway open, for commands, ports and files."""
        return self.protocol >= 3

    @property
    def sends_signals(self) -> bool:
        return self.protocol >= 4

    @property
    def gang_subnets(self) -> str:
        return "" if self.gang_network else self.subnets
