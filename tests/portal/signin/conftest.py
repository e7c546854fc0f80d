import pytest
from django.core.cache import cache


@pytest.fixture(autouse=True)
def no_failed_logins_yet():
    cache.clear()
    yield
    cache.clear()
