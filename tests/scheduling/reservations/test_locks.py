"""What a booking does under the capacity lock, and how much of the calendar it reads."""

import pytest
from django.db import connection

from scheduling.reservations import booking, calendar_view
from scheduling.reservations.changing import reservation_change
from scheduling.reservations.planner import Planner
from tests.scheduling.reservations.holds import at, book, refused

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def story(monkeypatch):
    """Lists the locks taken, and each search with the number of transactions that are open around it."""
    story, lock, earliest = [], booking.lock, Planner.earliest
    monkeypatch.setattr(booking, "lock", lambda name: story.append(name) or lock(name))
    monkeypatch.setattr(
        Planner,
        "earliest",
        lambda *given, **named: story.append(len(connection.savepoint_ids)) or earliest(*given, **named),
    )
    return story


def test_a_refusal_takes_no_lock(halls, story):
    book(halls, 2, 4, gpus=16)
    later = book(halls, 8, 9)
    story.clear()
    with refused("quota"):
        book(halls, 3, 5)
    with refused("quota"):
        reservation_change(actor=halls.vision_dev, reservation=later, starts_at=at(3), ends_at=at(4))
    assert story == [0, 0]


def test_a_booking_that_loses_a_race_searches_once_it_has_let_go_of_the_lock(halls, story, monkeypatch):
    book(halls, 2, 4, gpus=16)
    story.clear()
    monkeypatch.setattr(booking, "_require_room", lambda *_: None)
    with refused("quota") as refusal:
        book(halls, 3, 5)
    assert story == ["capacity", 0]
    assert refusal.value.details["earliest_window"]["starts_at"] == f"{at(4):%Y-%m-%dT%H:%M:%SZ}"


def test_only_the_cards_of_reservations_near_a_window_are_read(halls, monkeypatch):
    for day in range(1, 9):
        book(halls, 24 * day, 24 * day + 20, gpus=4, project=halls.imaging, gpu_model="L40S")
    read, reservations = [], calendar_view.engine_reservations
    monkeypatch.setattr(
        calendar_view, "engine_reservations", lambda *given: read.append(reservations(*given)) or read[-1]
    )
    book(halls, 49, 50)
    with refused("hold_cap") as refusal:
        book(halls, 25, 31, gpus=1, gpu_model="L40S")
    assert refusal.value.details["earliest_window"]["starts_at"] == f"{at(24 * 8 + 20):%Y-%m-%dT%H:%M:%SZ}"
    assert max(map(len, read)) == 1
