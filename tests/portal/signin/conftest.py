import runpy
from contextlib import contextmanager

import pytest
from django.core.cache import cache, caches
from redis import ConnectionError as RedisDown

from portal.signin import settings as signin_settings


@pytest.fixture(autouse=True)
def no_failed_logins_yet():
    cache.clear()
    yield
    cache.clear()


@pytest.fixture
def configure(settings, monkeypatch):
    """Applies environment variables to the sign-in and email settings, as a start of the portal would."""

    def apply(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        for name, value in runpy.run_path(signin_settings.__file__).items():
            if name.isupper():
                setattr(settings, name, value)

    return apply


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
