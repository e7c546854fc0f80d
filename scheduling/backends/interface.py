"""What Berth asks of a back end. Every call is idempotent, has a timeout, and is made outside any transaction."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from django.db.models import QuerySet

from accounts.errors import Refusal
from scheduling.inventory import NodeReport
from scheduling.models import Placement, Pool


class UnreachableError(Exception):
    """The pool does not answer. It takes no work until it does, and nothing that runs there is given up."""


class Blame(StrEnum):
    NONE = "none"  # it succeeded, or was stopped as asked
    EXIT = "exit"  # the customer's program failed: tried again as often as the order allows
    REQUEST = "request"  # a bad image, a missing secret: the order fails
    TRANSIENT = "transient"  # refused or lost: it backs off, a limited number of times
    NODE = "node"  # the same, elsewhere, and it counts towards that node's quarantine


@dataclass(frozen=True)
class Ending:
    at: datetime  # the true time: the meter stops here
    blame: Blame = Blame.NONE
    exit_code: int | None = None
    message: str = ""  # for the customer
    node: str = ""  # the name of the node to blame


@dataclass(frozen=True)
class Observation:
    """All that is known of one placement. Repeating one changes nothing."""

    placement: int
    started_at: datetime | None = None  # since when all replicas have run: the meter starts here
    ending: Ending | None = None  # after this the placement `must_stop`, so that it is cleaned up
    gone: bool = False  # nothing of it is left, so its devices are free
    note: str = ""  # what it waits for, or a rollout's progress; each new one joins the order's history
    teardown_error: str = ""
    endpoints: list[dict[str, str]] | None = None  # [{"label", "address"}]; None leaves them as they are
    log_tail: str | None = None


class Backend(ABC):
    inventory_is_complete = True  # False if `inventory` gave only the nodes that have changed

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

        Work is started unless it `must_stop`; then it gets SIGTERM and `GRACE_S` seconds. Anything of
        Berth's that belongs to none of these placements is an orphan, and is removed.
        """

    def logs(self, placement: Placement, *, replica: int = 0, lines: int = 1000) -> str:
        return placement.log_tail

    def kubeconfig(self, placement: Placement) -> str:
        """Short-lived credentials for a workspace."""
        raise Refusal("not_available", "This pool has no cluster to connect to.", status=409)
