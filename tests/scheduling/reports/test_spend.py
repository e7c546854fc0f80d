from billing.credits import charge_post
from catalogue.money import MILLION
from scheduling.reports.spend import daily_spend
from scheduling.reports.summing import sums_catch_up
from tests.billing.books import HOUR, MARCH, run, set_terms, utc
from tests.portal.callers import signed_in


def test_a_line_is_spread_over_the_days_of_the_billing_zone(clock, halls):
    set_terms(time_zone="Europe/Berlin")
    clock.move_to(utc(2027, 3, 27, 22), tick=False)  # an hour before Berlin's 28 March, which has 23 hours
    run(halls, clock, 26 * HOUR)
    sums_catch_up()
    days, series = daily_spend(halls.operator, MARCH)
    assert [day.day for day in days] == [*range(1, 32)]
    assert series["research/vision"][25:30] == [hours * 3_600_000 for hours in (0, 1, 23, 2, 0)]
    assert "93.60" in signed_in(halls.vision_dev).get("/").text


def test_the_cheapest_are_joined_and_a_member_sees_no_other_project(clock, halls):
    teams = [halls.research.projects.create(slug=f"team-{number}") for number in range(5)]
    for amount, owner in enumerate([*teams, halls.vision, halls.research], 1):
        charge_post(actor="test", key=str(amount), owner=owner, amount=amount * MILLION, reason="Support")
    sums_catch_up()

    def spent(user):
        return [(name, sum(days) / MILLION) for name, days in daily_spend(user, MARCH).series.items()]

    own = [("research", 7), ("research/vision", 6)]
    others = [("research/team-4", 5), ("research/team-3", 4), ("research/team-2", 3), ("Others", 3)]
    assert (spent(halls.operator), spent(halls.vision_dev)) == (own + others, own)
