import runpy

import pytest
from django.core.cache import cache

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
