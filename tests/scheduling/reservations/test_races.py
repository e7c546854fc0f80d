import json
import os
import subprocess
import sys

import pytest

from tests.services.programs import CHECKOUT

CAP = 16


def race(database_url, *options):
    done = subprocess.run(
        [sys.executable, "-m", "tests.scheduling.reservations.race", *options],
        cwd=CHECKOUT,
        env=os.environ
        | {"DJANGO_SETTINGS_MODULE": "tests.settings", "BERTH_TEST_DATABASE_URL": database_url},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    facts = json.loads(done.stdout)
    assert set(facts["exits"]) == {0}, done.stderr
    assert (facts["overlaps"], facts["whole"]) == (0, True)
    return facts


@pytest.mark.parametrize(
    "database",
    [pytest.param("sqlite", marks=pytest.mark.slow), pytest.param("postgres", marks=pytest.mark.postgres)],
)
def test_simultaneous_bookings_never_overlap_or_pass_the_cap(request, database):
    facts = race(request.getfixturevalue("postgres").create_database() if database == "postgres" else "")

    assert facts["most_held"] <= CAP
    assert set(facts["outcomes"]) == {"booked", "hold_cap"}
    assert facts["outcomes"]["booked"] == 8  # two of the four that ask, in each of four rounds


def test_without_the_lock_all_pick_the_same_cards_and_postgresql_refuses_them(postgres):
    assert race(postgres.create_database(), "--unlocked")["outcomes"] == {"booked": 1, "constraint": 3}
