import pytest


@pytest.fixture(autouse=True)
def _still_clock(clock):
    pass
