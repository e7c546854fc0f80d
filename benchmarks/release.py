"""Runs release 4d623ac beside today's code, on the same data, so that one run measures both sides of a ratio.

    with release_portal(postgres) as old:
        old.apply(estate)  # or fill it with SQL, or with `python_in`
        with upgraded(old, postgres) as new:
            old.serve(), new.serve()

The release's source comes from the project's own history, and runs on the packages that are installed today.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.services.portal import Portal, scratch_portal
from tests.services.postgres import Postgres
from tests.services.programs import CHECKOUT, tools_folder
from tests.services.redis import redis_server

RELEASE = "4d623ac"


def release_folder(repository: Path = CHECKOUT) -> Path:
    """The release's source, which is unpacked once."""
    folder = Path(f"{tools_folder()}-releases") / RELEASE
    if folder.is_dir():
        return folder
    archive = subprocess.run(["git", "archive", RELEASE], cwd=repository, capture_output=True)
    if archive.returncode:
        raise SystemExit(
            f"This benchmark compares with commit {RELEASE}, which {repository} does not have. "
            "It needs a git clone with its history: in a shallow one, run `git fetch --unshallow`."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        draft = Path(name) / RELEASE
        draft.mkdir()
        subprocess.run(["tar", "-x", "-C", draft], input=archive.stdout, check=True)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # or another run was quicker
                raise
    return folder


@contextmanager
def release_portal(postgres: Postgres, **settings: str) -> Iterator[Portal]:
    """The release, with a migrated database and a Redis of its own. It is not yet serving."""
    folder = release_folder()
    # PYTHONPATH comes before the checkout that is installed, in every process that the release starts too.
    path = ":".join(str(folder / part) for part in ("", "agent", "client"))
    own = {"PYTHONPATH": path, "DATABASE_URL": postgres.create_database(), **settings}
    with redis_server() as redis, scratch_portal(migrate=False, REDIS_URL=redis.url, **own) as portal:
        portal.program = [sys.executable, str(folder / "manage.py")]
        portal.run("migrate")
        yield portal


@contextmanager
def upgraded(old: Portal, postgres: Postgres, **settings: str) -> Iterator[Portal]:
    """Today's code on a migrated copy of that portal, which must not be serving. Tokens and logins hold in both."""
    inherited = {name: value for name, value in old.environment.items() if name.startswith("BERTH_")}
    del inherited["BERTH_HOME"]
    own = {"DATABASE_URL": postgres.create_database(copy_of=old.environment["DATABASE_URL"])}
    with (
        redis_server() as redis,
        scratch_portal(migrate=False, REDIS_URL=redis.url, **inherited | own | settings) as portal,
    ):
        shutil.copytree(old.home, portal.home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.log"))
        portal.run("migrate")
        yield portal


def python_in(portal: Portal, code: str) -> str:
    """Runs Python with that portal's own source and settings, and gives what it printed.

    In the release, `benchmarks` and `tests` are the release's too.
    """
    return portal.run("shell", "--verbosity", "0", "--command", code).stdout
