import pytest

from tests.builders import make_user


@pytest.fixture
def head(halls):
    """An admin of all of research."""
    return make_user("head", halls.research, "admin")
