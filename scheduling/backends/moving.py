"""Moves files between the storage and replicas, with `tar` in a helper container that shares their folders.

Each transfer is a row that one worker holds at a time. If that dies, another does all of it again, which costs
no storage, since chunks are stored once.
"""

import logging
import posixpath
import tarfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from celery import shared_task
from django.db import DatabaseError, connection
from django.db.models import F, QuerySet
from django.utils import timezone

from accounts.standby import is_on_standby
from common.errors import Refusal
from common.waking import wake
from scheduling.backends.blocking import BlockingCommand, blocking_run
from scheduling.backends.reach import unreachable
from scheduling.backends.replicas import placement_replica
from scheduling.files.chunks import Packer, Scope
from scheduling.files.entries import Entry, check_entry
from scheduling.files.snapshots import snapshot_open, snapshot_write
from scheduling.files.tars import tar_members, tar_of
from scheduling.models import Snapshot, Transfer
from scheduling.orders.files import WORK_FOLDER, in_container, sources_of
from scheduling.orders.results import Merger
from scheduling.orders.transfers import IN, MOVE, saving_deadline, transfer_finish

logger = logging.getLogger(__name__)

# The helper containers. Files are unpacked as the image's own user, and read as root.
STAGE, KEEPER = "stage", "keeper"
UNPACK = 'umask 0; mkdir -p "$1" && exec tar -xof - -C "$1"'
# The first byte says what follows: a folder's contents, or one file. A link that is named itself is followed.
PACK = """
if [ -d "$1" ]; then cd "$1" && printf d && exec tar -cf - .
elif [ -f "$1" ]; then cd "${1%/*}/" && printf f && exec tar -chf - "./${1##*/}"
fi
"""
LEASE = timedelta(seconds=15)
MAX_FAILURES = 20
MAX_PAUSE_S = 30
MAX_A_PROJECT = 4  # of a worker's threads

_busy: Counter[int] = Counter()
_claiming = threading.Lock()


@shared_task
def transfers_move() -> None:
    while transfer := _claim():
        wake(MOVE)
        try:
            with _held(transfer) as lost:
                _attempt(transfer, lost)
        finally:
            with _claiming:
                _busy[transfer.placement.order.project_id] -= 1


def _claim() -> Transfer | None:
    """Results go first, since their GPUs have nothing more to do."""
    with _claiming:
        full = [project for project, count in _busy.items() if count >= MAX_A_PROJECT]
        due = Transfer.objects.filter(done_at=None, busy_until__lte=timezone.now())
        waiting = due.exclude(placement__order__project__in=full).order_by("-direction", "pk")
        for transfer in waiting.select_related("placement__order__project", "placement__pool")[:10]:
            if is_on_standby():
                break
            if _ours(transfer).update(claims=F("claims") + 1, busy_until=timezone.now() + LEASE):
                transfer.claims += 1
                _busy[transfer.placement.order.project_id] += 1
                return transfer
    return None


def _ours(transfer: Transfer) -> QuerySet[Transfer]:
    return Transfer.objects.filter(pk=transfer.pk, claims=transfer.claims, done_at=None)


@contextmanager
def _held(transfer: Transfer) -> Iterator[threading.Event]:
    """Renews the lease. The event is set once the transfer is another's, or is wanted no more."""
    over, lost, wanted = threading.Event(), threading.Event(), _ours(transfer)
    if transfer.direction == IN:
        wanted = wanted.filter(placement__stop_requested_at=None)

    def renew() -> None:
        while not over.wait(LEASE.total_seconds() / 4):
            try:
                if not wanted.update(busy_until=timezone.now() + LEASE):
                    lost.set()
            except DatabaseError:
                connection.close()
        connection.close()

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield lost
    finally:
        over.set()
        renewing.join()


def _attempt(transfer: Transfer, lost: threading.Event) -> None:
    is_last = transfer.failures + 1 >= MAX_FAILURES
    try:
        if transfer.direction == IN:
            _unpack(transfer, lost)
        else:
            _Saving(transfer, lost, is_last).save()
        return
    except Refusal as refusal:
        problem, may_pass = refusal.message, _may_pass(transfer, refusal)
    except Exception:
        logger.exception("%s failed.", transfer)
        problem, may_pass = "Berth failed at it. Its operators' log says why.", True
    if is_last or not may_pass:
        transfer_finish(transfer, problem=problem)
    else:
        pause = timedelta(seconds=min(2**transfer.failures, MAX_PAUSE_S))
        _ours(transfer).update(failures=F("failures") + 1, problem=problem, busy_until=timezone.now() + pause)


def _may_pass(transfer: Transfer, refusal: Refusal) -> bool:
    """A helper that has gone gets a moment, in which its back end may find the true cause, such as an eviction.

    It is never given up at the first word of that: an API server that is just back from an outage refuses everything.
    """
    if refusal.status >= 500 or (refusal.code == "not_available" and refusal.message != transfer.problem):
        return True
    return refusal.code in ("not_available", "not_unpacked") and transfer.failures < 3


def _unpack(transfer: Transfer, lost: threading.Event) -> None:
    """With nothing to unpack it still runs a command: work whose results could not be read must not start."""
    placement = transfer.placement

    def while_wanted(pieces: Iterator[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            if lost.is_set():
                raise unreachable("It was interrupted.")
            yield piece

    if placement.must_stop:
        raise Refusal("stopped", "It was stopped first.")
    replica = placement_replica(placement, transfer.replicas[0])
    steps: list[tuple[list[str], Snapshot | None]] = [
        (["sh", "-c", UNPACK, "sh", folder], snapshot) for folder, snapshot in sources_of(placement.order)
    ]
    steps = steps or [(["sh", "-c", "true"], None)]
    for command, snapshot in steps:
        pieces = tar_of(snapshot_open(snapshot)) if snapshot else iter(())
        with blocking_run(replica, command, container=STAGE, stdin=True) as running:
            running.feed(while_wanted(pieces))
        if running.output.exit_code:
            raise Refusal("not_unpacked", f"{running.output.complaint}.")
    transfer_finish(transfer)


class _Saving:
    """What cannot be had is named, and the rest is kept. Only a fault that may pass has it all tried again."""

    def __init__(self, transfer: Transfer, lost: threading.Event, is_last: bool) -> None:
        self._transfer, self._lost, self._order = transfer, lost, transfer.placement.order
        self._deadline, self._is_last = saving_deadline(transfer), is_last
        self._scope = Scope(self._order.project, self._order)
        self._packer, self._merger = Packer(self._scope), Merger()
        self._found: set[str] = set()
        self._problems: dict[str, list[int]] = {}

    def save(self) -> None:
        for replica in range(self._order.replicas):
            if replica not in self._transfer.replicas:
                self._problems.setdefault("Its container or its node was lost first.", []).append(replica)
                continue
            for output in self._order.outputs:
                with self._noting(replica):
                    self._save_output(replica, output)
            with self._noting(replica):
                self._packer.flush()
        entries = self._stored_entries()
        transfer_finish(
            self._transfer,
            snapshot=snapshot_write(self._scope, entries) if entries else None,
            missing=[]
            if self._problems
            else [path for path in self._order.outputs if path not in self._found],
            problem=" ".join(map(self._worded, self._problems)),
        )

    @contextmanager
    def _noting(self, replica: int) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            if _may_pass(self._transfer, refusal) and not self._is_last and timezone.now() < self._deadline:
                raise
            self._problems.setdefault(refusal.message, []).append(replica)

    def _worded(self, problem: str) -> str:
        numbers = ", ".join(map(str, sorted(set(self._problems[problem]))))
        return f"Replica {numbers}: {problem}" if self._order.replicas > 1 else problem

    def _stored_entries(self) -> list[Entry]:
        """Without the files of a pack for which there was no room."""
        entries = self._merger.entries.values()
        stored = self._scope.locate(digest for entry in entries for digest in entry.chunks)
        whole = [entry for entry in entries if all(digest in stored for digest in entry.chunks)]
        return whole if any(entry.type != "folder" for entry in whole) or not self._problems else []

    def _save_output(self, replica: int, output: str) -> None:
        self._check_time()
        path, reached = in_container(output), placement_replica(self._transfer.placement, replica)
        with blocking_run(reached, ["sh", "-c", PACK, "sh", path], container=KEEPER) as running:
            if kind := running.read(1):
                self._found.add(output)
                name = f"{path}/".removeprefix(f"{WORK_FOLDER}/").strip("/")
                try:
                    self._take(replica, running, name if kind == b"d" else posixpath.dirname(name))
                except (tarfile.TarError, EOFError, ValueError, RecursionError):
                    running.finish()
                    raise unreachable(f"{output} could not be read: {running.output.complaint}.") from None
            running.finish()
        if running.output.exit_code:
            raise Refusal("not_read", f"{output} could not be read in full: {running.output.complaint}.")

    def _take(self, replica: int, running: BlockingCommand, folder: str) -> None:
        files: dict[str, Entry] = {}

        def read(size: int) -> bytes:
            self._check_time()
            return running.read(size)

        for entry, contents, same_as in tar_members(read):
            if same_as in files:
                entry = files[same_as]._replace(path=entry.path)
            elif entry.type == "file":
                entry = files[entry.path] = entry._replace(chunks=self._packer.add_file(contents, entry.size))
            entry = entry._replace(path=posixpath.join(folder, entry.path))
            check_entry(entry)
            self._merger.add(replica, entry)

    def _check_time(self) -> None:
        if self._lost.is_set():
            raise unreachable("It was interrupted.")
        if timezone.now() > self._deadline:
            minutes = (self._deadline - self._transfer.created_at).total_seconds() / 60
            raise Refusal(
                "too_slow", f"Saving took more than {minutes:.0f} minutes, and its GPUs were needed."
            )
