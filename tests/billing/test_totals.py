from contextlib import suppress

from django.db import transaction

from billing.accrual import metering_catch_up
from billing.spend import Overview
from billing.summary import Books
from tests.billing.books import APRIL, HOUR, MARCH, charge_every_kind, run, set_terms, utc
from tests.builders import Halls


def test_kept_sums_follow_new_lines_and_ignore_those_that_are_undone(transactional_db, clock):
    halls = Halls()
    run(halls, clock, HOUR)
    assert Overview(MARCH).totals() == {halls.research.pk: 3_600_000}
    with suppress(InterruptedError), transaction.atomic():
        run(halls, clock, HOUR, gpus=8000)
        assert Overview(MARCH).totals() == {halls.research.pk: 32_400_000}
        raise InterruptedError
    run(halls, clock, HOUR)
    assert Overview(MARCH).totals() == {halls.research.pk: 7_200_000}
    charge_every_kind(halls, clock)
    for _ in range(2):
        for month in (MARCH, APRIL):
            kept = Overview(month)
            assert kept.rows == Books(month).rows
            assert sum(kept.daily(str, 1)["Others"]) == sum(row.exact for row in kept.rows)
        metering_catch_up()


def test_a_line_is_spread_over_the_days_of_the_billing_zone(clock, halls):
    set_terms(time_zone="Europe/Berlin")
    clock.move_to(utc(2027, 3, 27, 22), tick=False)  # an hour before Berlin's 28 March, which has 23 hours
    run(halls, clock, 26 * HOUR)
    daily = Overview(MARCH).daily(lambda item: item.service, 5)["gpu-job"]
    assert daily[25:30] == [hours * 3_600_000 for hours in (0, 1, 23, 2, 0)]
