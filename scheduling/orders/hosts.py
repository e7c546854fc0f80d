"""Which hosts with an agent can run an order: by the agent's protocol, the host's settings and its free disk."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from django.db.models import Sum

from catalogue.models import Kind
from scheduling import engine
from scheduling.models import HostAbilities, HostVolume, Lifecycle, MountAccess, Node, Order, Pool, State
from scheduling.models.capabilities import pools_with

NEWER_KINDS = (Kind.NOTEBOOK, Kind.INFERENCE, Kind.VOLUME)


class Host(NamedTuple):
    id: int
    pool: int
    can: HostAbilities
    is_machine: bool
    has_reported: bool


def is_gang(order: Order) -> bool:
    return order.kind == Kind.JOB and order.replicas > 1


def _needs_disk(order: Order) -> bool:
    """A home that has been ordered was given room with its notebook, and a restored volume has kept its own."""
    return bool(order.storage_gib) and not (order.has_home or order.parent_id or order.started_at)


def volume_gib_by_host() -> Counter[int]:
    return Counter(dict(HostVolume.objects.order_by().values_list("node").annotate(Sum("size_gib"))))


class HostLimits:
    """Read once, and asked about many orders."""

    def __init__(self, pools: Mapping[int, Pool]) -> None:
        self._pools = pools

    @cached_property
    def _hosts(self) -> list[Host]:
        if not any(pool.can.agents for pool in self._pools.values()):
            return []
        nodes = Node.objects.filter(pools_with("agents", "pool__"), pool__in=self._pools.keys())
        rows = nodes.exclude(lifecycle=Lifecycle.RETIRED).values_list(
            "pk", "pool", "details", "machine", "agent__seen_at"
        )
        return [
            Host(pk, pool, HostAbilities.of(details), bool(machine), bool(seen_at))
            for pk, pool, details, machine, seen_at in rows
        ]

    @cached_property
    def _volume_gib(self) -> Counter[int]:
        return volume_gib_by_host()

    @cached_property
    def _outdated(self) -> frozenset[int]:
        return self._where(lambda host: host.can.is_outdated)

    @cached_property
    def _with_arguments_alone(self) -> frozenset[int]:
        """Asked of the database, since a cycle loads no order's command."""
        waiting = Order.objects.filter(state=State.QUEUED, command=[]).exclude(args=[])
        return frozenset(waiting.values_list("pk", flat=True))

    @cached_property
    def _without_line(self) -> frozenset[int]:
        return self._where(lambda host: not host.can.has_line)

    @cached_property
    def _with_files(self) -> frozenset[int]:
        waiting = Order.objects.filter(state=State.QUEUED).exclude(upload="", inputs={}, outputs=[])
        return frozenset(waiting.values_list("pk", flat=True))

    @cached_property
    def _on_another_network(self) -> frozenset[int]:
        """A gang's hosts must agree on its network. In each pool the most do, and a tie goes to a private one."""
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        for host in self._hosts:
            counts[host.pool][host.can.gang_subnets] += host.has_reported
        usual = {pool: max((n, subnets) for subnets, n in each.items())[1] for pool, each in counts.items()}
        return self._where(lambda host: host.can.gang_subnets != usual[host.pool])

    def _where(self, is_unfit: Callable[[Host], object]) -> frozenset[int]:
        return frozenset(host.id for host in self._hosts if is_unfit(host))

    def needs_new_agent(self, order: Order) -> bool:
        """An agent of protocol 1 would ignore what it does not know, and run the rest."""
        if order.kind in NEWER_KINDS or order.mounts:
            return True
        if "args" not in vars(order):
            return bool(self._outdated) and order.pk in self._with_arguments_alone
        return bool(order.args and not order.command)

    def _moves_files(self, order: Order) -> bool:
        if not self._without_line:
            return False
        return order.has_files if "outputs" in vars(order) else order.pk in self._with_files

    def key(self, order: Order) -> Hashable:
        """What, beside its kind, size and mounts, decides an order's exclusions."""
        return self.needs_new_agent(order), self._moves_files(order), _needs_disk(order), bool(order.signal)

    def exclusions(self, order: Order) -> Iterator[engine.Exclusion]:
        if order.signal:
            yield engine.Exclusion("agent", self._where(lambda host: not host.can.sends_signals))
        elif self._moves_files(order):
            yield engine.Exclusion("agent", self._without_line)
        elif self.needs_new_agent(order):
            yield engine.Exclusion("agent", self._outdated)
        if is_gang(order):
            yield engine.Exclusion("gang_network", self._on_another_network)
        if order.mounts:
            yield engine.Exclusion("host_mounts", self._where(lambda host: not self._may_mount(host, order)))
        if _needs_disk(order):
            full = self._where(
                lambda host: host.can.volumes_gib - self._volume_gib[host.id] < order.storage_gib
            )
            yield engine.Exclusion("host_storage", full)

    def unleasable(self) -> frozenset[int]:
        """A lease begins and ends by erasing the disks, with any volumes on them."""
        return self._where(lambda host: not host.is_machine or self._volume_gib[host.id])

    def _may_mount(self, host: Host, order: Order) -> bool:
        offered = self._pools[host.pool].mounts
        for mount in (offered[name] for name in order.mounts.values() if name in offered):
            readable = host.can.read_only_mounts if mount["access"] == MountAccess.READ_ONLY else ()
            roots = (*host.can.writable_mounts, *readable)
            if not any(PurePosixPath(mount["path"]).is_relative_to(root) for root in roots):
                return False
        return True
