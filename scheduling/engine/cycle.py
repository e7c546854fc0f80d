"""One scheduling cycle."""

from scheduling.engine.decisions import Decisions, Reason, Share
from scheduling.engine.snapshot import Request, Snapshot


def decide(snapshot: Snapshot, now: int) -> Decisions:
    raise NotImplementedError


def admit(snapshot: Snapshot, request: Request, now: int) -> Reason | None:
    """Why the request can never run, or None. Reads neither `running` nor `waiting`."""
    raise NotImplementedError


def share_table(snapshot: Snapshot, now: int) -> list[Share]:
    raise NotImplementedError
