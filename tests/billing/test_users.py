"""The ledger and its files name who ordered or booked."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection, models

from billing.accrual import metering_catch_up
from billing.credits import credit_post
from billing.exports import FILES
from billing.models import ClosedMonth, LedgerLine, Meter
from billing.verify import mismatches
from common.triggers import triggers_dropped
from scheduling.reservations.booking import reservation_book
from scheduling.reservations.request import ReservationRequest
from tests.billing.books import APRIL, HOUR, close_march, later, rows_of, text_of
from tests.builders import make_user, settle
from tests.services.programs import CHECKOUT


@pytest.fixture
def order(clock, halls):
    wish = ReservationRequest("research/vision", 1, later(HOUR), later(2 * HOUR), gpu_model="H100-80GB")
    reservation_book(actor=make_user("@booker", halls.vision), request=wish)
    (order,) = settle(halls.order(gpu_model="H100-80GB", command=["sleep", "1000"]))
    clock.shift(2 * HOUR)
    settle()
    metering_catch_up()
    cause = LedgerLine.objects.get(order_id=order.pk)
    credit_post(actor="test", key="k", owner=halls.vision, amount=1, reason="Outage", cause=cause)
    return order


def test_both_files_name_the_user_and_a_renaming_changes_no_closed_one(order, halls, clock):
    assert {row["charge"]: row["user"] for row in rows_of("lines")} == {
        "usage": "vision-dev",
        "credit": "vision-dev",
        "reservation-unused": "'@booker",
        "commitment-unused": "",
    }
    assert [row["x_User"] for row in rows_of("focus", ResourceId=f"order-{order.pk}")] == ["vision-dev"]
    close_march(clock)
    files = [text_of(name) for name in FILES]
    halls.vision_dev.username = "renamed"
    halls.vision_dev.save()
    assert ([text_of(name) for name in FILES], "vision-dev" in files[1]) == (files, True)


def test_a_month_that_was_closed_without_users_stays_without(order, clock):
    close_march(clock)
    with triggers_dropped(connection):
        connection.check_constraints()
        models.QuerySet(ClosedMonth).update(names_users=False)
    for name, column in (("lines", "tags"), ("focus", "x_Placement")):
        assert "vision-dev" not in text_of(name)
        assert (list(rows_of(name)[0])[-1], None in rows_of(name)[0]) == (column, False)
        assert text_of(name, APRIL).split()[0].endswith(("user", "x_User"))


def test_the_upgrade_names_the_users_of_stored_lines(order):
    named = list(LedgerLine.objects.order_by("pk").values_list("user", flat=True))
    Meter.objects.update(user="")
    with triggers_dropped(connection):
        models.QuerySet(LedgerLine).update(user="")
    (path,) = CHECKOUT.glob("scheduling/migrations/*_reports.py")
    stored = SimpleNamespace(
        get_model=lambda *name: SimpleNamespace(objects=models.QuerySet(apps.get_model(*name)))
    )

    import_module(f"scheduling.migrations.{path.stem}").users_name(
        stored, SimpleNamespace(connection=connection)
    )

    assert list(LedgerLine.objects.order_by("pk").values_list("user", flat=True)) == named
    assert (Meter.objects.get(order_id=order.pk).user, mismatches()) == ("vision-dev", [])
