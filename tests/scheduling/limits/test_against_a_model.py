"""Seeded walks through every way in."""

import pytest
from django.db import transaction

from tests.scheduling.limits.walk import Walk


def walk(clock, seed):
    with transaction.atomic():
        Walk(clock, seed).run()
        transaction.set_rollback(True)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_no_limit_is_passed_and_nothing_that_fits_is_refused(clock, db, seed):
    walk(clock, seed)
