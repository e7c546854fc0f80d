from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from django.core.cache import caches
from redis import ConnectionError as RedisDown

pytest_plugins = ["tests.services.fixtures", "tests.billing.flushing"]


def pytest_collection_finish():
    """Or the garbage collector goes through all that has been imported, again and again."""
    from portal.runtime.heap import heap_settle

    heap_settle()


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_modify_db_settings):
    """On SQLite, the tests' database begins as a copy of a migrated one."""
    from django.db import connection

    from tests.services.portal import empty_database

    if connection.vendor == "sqlite":
        Path(connection.settings_dict["TEST"]["NAME"]).write_bytes(empty_database())
    return connection.vendor == "sqlite"


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup):
    """PostgreSQL drops no database to which a thread is still connected."""
    from django.db import connections

    from common import threads
    from portal.gateway import reports
    from tests.services.gateway import on_each_thread

    yield
    for pool in (threads._threads, threads._storage_threads, reports._threads):
        on_each_thread(pool, connections.close_all)


@pytest.fixture(autouse=True)
def _nothing_compiled():
    """A test may switch off a rule that a compiled query is built from."""
    from django.db import connections

    vars(connections["default"]).pop("compiled_statements", None)


@pytest.fixture(autouse=True)
def _no_word_of_a_takeover():
    """The storage outlives each test's database, whose portal would take that word for a later one's."""
    from django.conf import settings

    Path(settings.BERTH_HOME, "files/marks/term").unlink(missing_ok=True)


@pytest.fixture(autouse=True)
def _no_stale_forecast():
    """One that a busy machine was slow to build would pass for current, in this test and in the next."""
    from scheduling.quotes import keeping

    keeping.ProcessCopy.kept, keeping.QUICK_BUILD = None, timedelta(hours=1)


@pytest.fixture(autouse=True)
def _nothing_cached():
    """Where the clock stands still nothing expires, and all tests' requests count in one minute."""
    for cache in caches.all():
        cache.clear()


@pytest.fixture
def clock(time_machine):
    """Stands still on a Monday morning until a test calls `clock.shift(seconds)`."""
    time_machine.move_to(datetime(2027, 3, 1, 8, tzinfo=UTC), tick=False)
    return time_machine


@pytest.fixture
def halls(db):
    """Two halls and two tenants. Ask for `clock` before it, so that its prices date from then."""
    from tests.builders import Halls

    return Halls()


@pytest.fixture
def redis_down(monkeypatch):
    """Inside it, the cache fails as Redis's does when the server is gone."""

    def fail(*args, **kwargs):
        raise RedisDown("Connection refused.")

    @contextmanager
    def down():
        with monkeypatch.context() as patch:
            for name in ("add", "get", "set", "delete"):
                patch.setattr(type(caches["default"]), name, fail)
            yield

    return down
