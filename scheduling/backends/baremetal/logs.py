"""Saves the output that agents send. They number each container's lines, so sending some again changes nothing."""

import time
import zlib
from functools import lru_cache

from django.utils import timezone

from accounts.standby import require_control
from common.errors import Refusal, invalid
from scheduling.backends.baremetal import protocol
from scheduling.logs.reading import LogQuery, LogReader
from scheduling.logs.records import MAX_LINE_BYTES, RECORDS, TEXT_AT, mark, records_of
from scheduling.logs.writing import log_append, log_get, save_interval_s
from scheduling.models import Log, Placement, Replica

MAX_BATCH_BYTES = 4 * MAX_LINE_BYTES
CONTAINERS_REMEMBERED = 50
TAIL_LINES = 500  # that an older agent reports


def lines_record(node_id: int, key: str, *, first: int, packed: bytes, last: bool) -> None:
    """`packed` is a zlib stream of records, which begin at line `first` of that container."""
    require_control()  # or the host would drop lines that the portal in control has not had
    records, log = _unpacked(packed), _log_of(node_id, key)
    sent = log.position.get("containers", {})
    expected, end = sent.get(key, 0), first + records.count(b"\n")
    if first < expected:
        records = records.split(b"\n", expected - first)[-1] if end > expected else b""
    elif first > expected and records:
        records = (
            mark(records, f"{first - expected:,} lines are missing: the host had no room for them") + records
        )
    if log.position.get("tails") and records:
        records = mark(records, "the host's agent was upgraded, and the log begins again") + records
    sent = dict(sorted({**sent, key: max(end, expected)}.items(), key=_generation)[-CONTAINERS_REMEMBERED:])
    closed = last if key == [*sent][-1] else log.closed
    if not log_append(log, records, position={"containers": sent}, closed=closed):
        raise Refusal("busy", "Other lines of this log are being saved. Send these again.", status=503)


def agents_interval_s() -> float:
    return _interval_s(int(time.monotonic() // 60))


@lru_cache(maxsize=1)
def _interval_s(minute: int) -> float:
    """The fleet's containers are counted once a minute."""
    return save_interval_s(Replica.objects.exclude(state=Replica.State.ENDED).count())


def has_tail(status: protocol.Status) -> bool:
    return not status.spooled and (
        status.log is not None or bool(status.state == "ended" and status.started_at)
    )


def tails_record(node_id: int, report: protocol.Report) -> None:
    """An older agent reports each container's last lines, and nothing of what came before."""
    for status in filter(has_tail, report.work):
        has_ended = status.state == "ended"
        try:
            log = _log_of(node_id, status.key)
            text = status.log or ""
            tail = records_of(text if has_ended else text[: text.rfind("\n") + 1], timezone.now())
            is_same = log.position.get("tails") == status.key
            records = b"".join(_new_in_tail(log, tail) if is_same else tail)
            if records or has_ended != log.closed:
                log_append(log, records, position={"tails": status.key}, closed=has_ended)
        except Refusal:
            continue  # The report matters more, and the next tail may make up for this one.


def _new_in_tail(log: Log, tail: list[bytes]) -> list[bytes]:
    order = log.placement.order
    attempt = order.placements.filter(pk__lte=log.placement_id).count()
    reader = LogReader(order, LogQuery(replica=log.replica, attempt=attempt, tail=TAIL_LINES))
    known = [line[0][TEXT_AT:] for batch in iter(reader.read, None) for line in batch.lines]
    texts = [record[TEXT_AT:] for record in tail]
    for overlap in range(min(len(known), len(texts)), 0, -1):
        # A tail that is cut to a size may begin in the middle of a line.
        if known[-overlap].endswith(texts[0]) and texts[1:overlap] == known[len(known) - overlap + 1 :]:
            return tail[overlap:]
    missing = "lines may be missing here: this host's agent is too old to send them all"
    return [mark(tail[0], missing), *tail] if known and tail else tail


def _log_of(node_id: int, key: str) -> Log:
    if parts := protocol.KEY.fullmatch(key):
        placement, replica = int(parts[1]), int(parts[2])
        assignments = (
            Placement.objects.filter(pk=placement).values_list("assignments", flat=True).first() or []
        )
        if replica < len(assignments) and assignments[replica]["node_id"] == node_id:
            return log_get(placement, replica)
    raise Refusal("unknown_work", "This host was given no such work.", status=410)


def _generation(item: tuple[str, int]) -> int:
    return int(item[0].partition(".")[2] or 0)


def _unpacked(packed: bytes) -> bytes:
    unpacker = zlib.decompressobj()
    try:
        records = unpacker.decompress(packed, MAX_BATCH_BYTES)
    except zlib.error:
        records = b"?"
    if not unpacker.eof or not RECORDS.fullmatch(records):
        raise invalid(
            "body", f"Send a zlib stream of at most {MAX_BATCH_BYTES:,} bytes of lines, each after its time."
        )
    return records
