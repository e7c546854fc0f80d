"""What a back end reports of a run."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto

KILLED_CODE = 128 + 9


class Cause(StrEnum):
    """Why a run failed, as far as the evidence goes. `blame.RULES` says what follows from each."""

    EXIT = auto()  # with a code other than 0
    OUT_OF_MEMORY = auto()
    KILLED = auto()  # a runtime does not always notice that it was for want of memory
    CRASH_LOOP = auto()
    DISK_FULL = auto()  # its own limit, not the node's disk
    BAD_REQUEST = auto()  # `detail` is the sentence for the customer
    FILES_NOT_COPIED = auto()
    IMAGE_INVALID = auto()
    IMAGE_NOT_FOUND = auto()
    IMAGE_DENIED = auto()
    IMAGE_PLATFORM = auto()
    IMAGE_USER = auto()
    NO_COMMAND = auto()
    PROGRAM_NOT_FOUND = auto()
    PROGRAM_NOT_EXECUTABLE = auto()
    DRIVER_TOO_OLD = auto()
    PULL_FAILED = auto()  # for now
    REFUSED = auto()
    START_TIMEOUT = auto()
    NODE_REFUSED = auto()  # a sound node, which it does not fit after all
    START_ERROR = auto()  # one that Berth does not know
    GPUS_UNAVAILABLE = auto()
    NODE_BROKEN = auto()  # at a step on which the order has no bearing
    IMAGING_FAILED = auto()
    GPU_FAILED = auto()
    NODE_LOST = auto()  # or restarted
    EVICTED = auto()
    REMOVED = auto()
    DATA_LOST = auto()  # of a volume on a host's own disk
    VM_CRASHED = auto()


@dataclass(frozen=True)
class Ending:
    at: datetime  # the true time: the meter stops here
    cause: Cause | None = None  # None if it succeeded, or was stopped as asked
    exit_code: int | None = None
    detail: str = ""  # kept for operators; the customer sees it only where the cause's sentence has it
    replica: int | None = None  # the one that failed
    node: str = ""  # the name of its node


@dataclass(frozen=True)
class Observation:
    """All that is known of one placement. Repeating one changes nothing."""

    placement: int
    started_at: datetime | None = None  # since when all replicas have run: the meter starts here
    ending: Ending | None = None  # after this the placement `must_stop`, so that it is cleaned up
    gone: bool = False  # nothing of it is left, so its devices are free
    note: str = ""  # what it waits for, or a rollout's progress; each new one joins the order's history
    pulling: bool | None = None  # True gives it a download's deadline, False takes that back
    teardown_error: str = ""
    endpoints: list[dict[str, str]] | None = None  # [{"label", "address"}]; None leaves them as they are
    ready_replicas: list[int] | None = None  # of a service, those that take requests
    serving_revision: int | None = None  # of a service, once all its replicas answer with it
    shrunk_to: int | None = None  # while its placement `shrinks_to` that many: nothing is left of the others
    # The storage that exists now, which is charged in place of what was ordered. Give it from the start, or never.
    storage_gib: int | None = None
