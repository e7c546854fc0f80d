"""The two restores: one that the portal goes on from, and a rehearsal beside the portal that serves."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from benchmarks.chaos.checks import not_backed_up
from benchmarks.chaos.records import JOURNAL, STEPS, Step
from benchmarks.chaos.servers import FURTHEST_CLOCK_S, Servers
from benchmarks.chaos.tripwires import TRIPWIRES
from benchmarks.rig import Rig
from tests.services.portal import Portal

PATIENCE_S = 3600


class Restores:
    def __init__(self, servers: Servers) -> None:
        self.problems: list[str] = []
        self.earlier_steps: list[Step] = []  # A backup holds only Berth's own tables.
        self._servers, self._rig = servers, servers.rig

    def move(self) -> None:
        """All of Berth is killed in mid-work. It goes on from a backup, in a new database and a new storage."""
        servers, rig = self._servers, self._rig
        backup = rig.portal.home / "move.zip"
        # A takeover charges nothing past the backup's own time, so that must not be from a clock that was set back.
        servers.set_clock(FURTHEST_CLOCK_S)
        with servers.all_down():
            _run(rig, "backup", backup)
            self.earlier_steps += [Step(*row) for row in rig.rows(STEPS)]
            rig.portal.environment["DATABASE_URL"] = rig.postgres.create_database()
            servers.use_prefix(f"{servers.prefix}-restored")
            _run(rig, "restore", backup)
            instrument(rig)
            _run(rig, "takeover", "--yes")
        backup.unlink()

    def rehearse(self, accepted: set[int]) -> None:
        """A backup that is taken under load must hold every order accepted before it, and books that agree."""
        rig, before = self._rig, accepted.copy()
        backup = rig.portal.home / "rehearsal.zip"
        _run(rig, "backup", "--no-files", backup)
        own = {"DATABASE_URL": rig.postgres.create_database(), "REDIS_URL": f"{rig.redis.url[:-1]}1"}
        portal = Portal(rig.portal.home, rig.portal.environment | own, ExitStack(), rig.portal.program)
        _run(copy := replace(rig, portal=portal), "restore", backup)
        held = {order for (order,) in copy.rows("SELECT id FROM scheduling_order")}
        self.problems += not_backed_up(before, held)
        self.problems += mismatches(copy)
        backup.unlink()


def instrument(rig: Rig) -> None:
    with rig.connect() as database:
        database.execute(JOURNAL + TRIPWIRES)


def mismatches(rig: Rig) -> Iterator[str]:
    verified = rig.portal.run("verify", check=False, timeout=PATIENCE_S)
    if verified.returncode:
        yield from (verified.stdout + verified.stderr).splitlines() or ["berth verify failed"]


def _run(rig: Rig, *arguments: object) -> None:
    rig.portal.run(*arguments, timeout=PATIENCE_S)
