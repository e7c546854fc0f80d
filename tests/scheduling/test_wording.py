"""A reason reads as a sentence."""

import pytest

from scheduling.wording import sentence


@pytest.mark.parametrize(
    ("free", "words"),
    [
        (0, "none is free where it may run"),
        (1000, "1 is free where it may run"),
        (2500, "2.5 are free where it may run"),
        (9000, "9 are free where it may run, but not enough of them together"),
    ],
)
def test_an_order_that_lacks_gpus_is_told_how_many_are_free(free, words):
    reason = {"code": "capacity", "resource": "gpus", "asked": 8000, "free": free}

    assert sentence(reason) == f"It needs 8 GPUs, and {words}."
