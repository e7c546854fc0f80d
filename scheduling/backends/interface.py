"""What Berth asks of a back end. Every call is idempotent, has a timeout, and is made outside any transaction."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import QuerySet

from common.errors import Refusal
from scheduling.backends.reach import Replica, not_available
from scheduling.inventory.reports import NodeReport
from scheduling.models import Order, Placement, Pool
from scheduling.orders.evidence import Observation


class UnreachableError(Exception):
    """The pool does not answer. It takes no work until it does, and nothing that runs there is given up."""


class UnknownWork(NamedTuple):
    name: str
    removal: str  # the command by which an operator can remove it


@dataclass
class Holdings:
    """How what a pool holds differs from its rows."""

    is_anothers: bool = False  # another portal has claimed it
    gone: list[int] = field(default_factory=list)  # placements that had started, of which nothing is there
    unknown: list[UnknownWork] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # a sentence for each part that cannot be compared


class Backend(ABC):
    inventory_is_complete = True  # False if `inventory` gave only the nodes that have changed
    has_more = False  # True if `converge` has left work to a pass that should follow at once

    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    def inventory(self) -> Sequence[NodeReport] | None:
        """All of the pool's nodes. None if they are kept some other way, or are as last reported."""
        return None

    def wanted(self, placements: QuerySet[Placement]) -> QuerySet[Placement]:
        """Those of the live placements that `converge` needs to be given."""
        return placements

    @abstractmethod
    def converge(self, placements: Sequence[Placement]) -> Sequence[Observation]:
        """Makes reality match the pool's live placements, and says what it sees.

        Work is started unless it `must_stop`; then it gets SIGTERM and `GRACE_S` seconds. What is left of
        an earlier placement is removed. So are the replicas past `shrinks_to`, and a job is sent its signal each
        time that `signals` rises. What no placement accounts for is another portal's, and is left alone.
        """

    def holdings(self) -> Holdings:
        """For a takeover. It changes nothing."""
        return Holdings()

    def take_over(self) -> None:  # noqa: B027
        """Takes the pool from whichever portal had it."""

    def purge(self, volume: Order) -> bool:
        """Removes an ended volume's data, and says whether it is gone. `converge` leaves that data alone."""
        return True

    def replica(self, placement: Placement, index: int) -> Replica:
        raise not_available("This pool runs no code, so there is nothing to connect to.")

    def ready_replicas(self, placement: Placement) -> Sequence[int]:
        """The numbers of the replicas that the gateway may send requests to. It reads only rows."""
        reported = placement.ready_replicas
        return range(len(placement.assignments)) if reported is None else reported

    def volume_helper(self, placement: Placement) -> Replica:
        """For a volume. Its commands run in busybox, with the volume at `VOLUME_FOLDER`."""
        raise not_available("This pool is simulated, so its volumes hold no files.")

    def kubeconfig(self, placement: Placement) -> str:
        """Short-lived credentials for a workspace."""
        raise Refusal("not_available", "This pool has no cluster to connect to.", status=409)
