from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from billing.accrual import metering_catch_up
from billing.credits import credit_post
from billing.models import LedgerLine
from catalogue.models import Service
from common.errors import Refusal
from portal.runtime.retention import expire
from scheduling.models import GpuUse, Node, OpenRun, OrderEvent, Quota
from scheduling.orders.actions import order_cancel
from scheduling.orders.steering import order_change
from scheduling.reports import charges
from scheduling.reports import report as reporting
from scheduling.reports.chart import chart_of
from scheduling.reports.questions import question_of
from scheduling.reports.summing import sums_catch_up
from scheduling.reports.table import cells_of, report_csv
from scheduling.reservations.booking import reservation_book
from scheduling.reservations.request import ReservationRequest
from scheduling.telemetry.retention import use_roll_up
from tests.billing.books import HOUR, later, run, sell_bundle, set_terms, start, utc
from tests.builders import make_user, set_price, settle
from tests.scheduling.limits.shop import Shop
from tests.scheduling.reports.asking import amounts, figures, job, measure, report

pytestmark = pytest.mark.usefixtures("clock")
H100 = "H100-80GB"
USE = (
    "allocated_gpu_hours",
    "used_gpu_hours",
    "idle_gpu_hours",
    "unmeasured_gpu_hours",
    "idle_cost",
    "energy_kwh",
)


def use(each):
    return [None if (cell := cells_of(each)[name]) is None else float(cell) for name in USE]


def test_hours_without_telemetry_are_neither_used_nor_idle(halls, clock):
    measure(job(halls, clock, 3 * HOUR, gpus=2), hours=2, busy=0.25, watts=300)
    job(halls, clock, HOUR, halls.language)
    measure(job(halls, clock, HOUR, halls.language, user=halls.operator), hours=1, busy=0)

    by_user = figures(halls.finance, by="user")

    assert use(by_user["vision-dev"]) == [6, 1, 3, 2, 10.8, 1.2]
    assert use(by_user["language-dev"]) == [1, None, None, 1, None, None]
    assert use(by_user["operator"]) == [1, 0, 1, 0, 3.6, None]
    assert ",language-dev,3.60,1.000000,1.000000,,,1.000000,,0" in "".join(
        report_csv(report(halls.finance, by="user"))
    )
    assert list(figures(halls.finance, by="user", sort="idle"))[:2] == ["vision-dev", "operator"]


def test_a_commitment_that_nobody_uses_is_unused_and_not_idle(halls, clock):
    clock.shift(HOUR)
    metering_catch_up()
    (nobody,) = figures(halls.finance, by="user").values()
    assert (nobody.unused_gpu_hours, nobody.unused_cost, nobody.amount) == (8_000_000, 19_200_000, 19_200_000)
    assert use(nobody) == [0, None, None, 0, None, None]


def test_idle_hours_cost_what_paid_for_them(halls, clock):
    sell_bundle(halls, rate=2_000_000)
    measure(job(halls, clock, HOUR), hours=1, busy=0.5)
    measure(job(halls, clock, HOUR, halls.language, plan="committed"), hours=1, busy=0.5)
    booker = make_user("booker", halls.vision)
    wish = ReservationRequest("research/vision", 2, later(HOUR), later(3 * HOUR), gpu_model=H100)
    (held,) = reservation_book(actor=booker, request=wish)
    clock.shift(HOUR)
    settle()
    measure(job(halls, clock, HOUR, reservation=held.pk, time_limit_s=HOUR + 60), hours=1, busy=0.5)
    clock.shift(HOUR)
    metering_catch_up()

    by_plan = figures(halls.finance, by="plan")
    assert {plan: each.idle_cost for plan, each in by_plan.items()} == {
        "bundle": 1_000_000,
        "committed": 1_200_000,
        "on-demand": 1_800_000,
    }
    by_user = figures(halls.finance, by="user")
    assert (by_user["booker"].amount, by_user["booker"].allocated) == (14_400_000, 0)
    assert by_user["vision-dev"].allocated_gpu_hours == 2_000_000


def test_running_work_is_followed_across_midnight_and_a_late_end_takes_its_day_back(halls, clock):
    set_terms(time_zone="Europe/Berlin")
    clock.move_to(utc(2027, 3, 27, 22), tick=False)  # an hour before Berlin's 28 March, which has 23 hours
    (order,) = settle(halls.order(gpu_model=H100, command=["sleep", str(20 * HOUR)], time_limit_s=40 * HOUR))
    measure(order, hours=2, busy=0.5)

    def days():
        asked = [f"2027-03-{day}..2027-03-{day}" for day in (27, 28, 29)]
        return [report(halls.vision_dev, period=period).total for period in asked]

    for hours in (2, 12, 12):  # the back end is not heard from
        clock.shift(hours * HOUR)
        sums_catch_up()
    assert [day.allocated_gpu_hours for day in days()] == [1_000_000, 23_000_000, 2_000_000]
    assert [day.idle_cost for day in days()] == [1_800_000, 1_800_000, None]
    metering_catch_up()
    assert [day.amount for day in days()] == [3_600_000, 82_800_000, 7_200_000]

    settle()
    assert [day.allocated_gpu_hours for day in days()] == [1_000_000, 19_000_000, 0]
    assert [day.amount for day in days()] == [3_600_000, 68_400_000, 0]
    assert [(day.runs, day.completed) for day in days()] == [(1, 0), (0, 1), (0, 0)]
    clock.shift(HOUR)
    sums_catch_up()
    assert not OpenRun.objects.exists()


def wait_fail_and_preempt(halls, clock):
    """One node. Four jobs take turns on it, the last of them after evicting a fifth."""
    Quota.objects.all().delete()
    Node.objects.filter(name__in=["b-03", "b-04"]).update(cordoned=True)  # and one is committed
    whole = {"gpu_model": H100, "gpus": 8}
    orders = [halls.order(**whole, command=["sleep", "100"]) for _ in range(3)]
    for _ in range(3):
        settle()
        settle()
        clock.shift(100)
    settle()
    orders += settle(halls.order(**whole, plan="preemptible", replicas=2, command=["sleep", "500"]))
    clock.shift(50)
    orders.append(halls.order(**whole, command=["sleep", "10"]))
    for seconds in (0, 5, 0, 0, 10, 0, 0, 500, 0):
        clock.shift(seconds)
        settle(*orders)
    return orders


def test_waits_failures_and_preemptions(halls, clock):
    orders = wait_fail_and_preempt(halls, clock)
    failed = job(halls, clock, 10, halls.language)
    failed.placements.update(outcome="failed", outcome_reason={"code": "exit", "failure": "exit"})
    assert ({order.state for order in orders}, orders[3].preemptions) == ({"succeeded"}, 1)

    vision, language = (figures(halls.finance)[f"research/{slug}"] for slug in ("vision", "language"))

    assert sorted(vision.waits) == [0, 0, 5, 10, 100, 200]
    assert (vision.wait_median_s, vision.wait_p95_s, vision.preemptions, vision.failures) == (5, 200, 1, 0)
    assert (language.failures, language.completed, language.unfinished_cost) == (1, 0, 10_000)


def test_a_year_is_still_true_after_retention_and_follows_a_backdated_price(halls, clock, settings):
    settings.BERTH_KEEP_EVENTS_DAYS = 30
    clock.shift(HOUR)
    measure(job(halls, clock, 2 * HOUR), hours=2, busy=0.5, watts=400)
    wait_fail_and_preempt(halls, clock)
    clock.shift(HOUR)

    def year():
        return cells_of(report(halls.vision_dev, period="2027-01-01..2027-12-31").total)

    before = year()
    clock.shift(timedelta(days=500))
    use_roll_up(timezone.now())
    expire()

    assert not GpuUse.objects.exists()
    assert not OrderEvent.objects.exists()
    assert (year(), before["idle_cost"], before["wait_p95_s"]) == (before, "3.60", 200)
    set_price("7.20", gpu_model=halls.h100, plan="on-demand", valid_from=utc(2027, 3, 1, 8, 30))
    metering_catch_up()
    assert [year()[name] for name in ("idle_gpu_hours", "idle_cost", "energy_kwh")] == [
        "1.000000",
        "7.20",
        "0.800000",
    ]


def test_reports_follow_the_tree_as_it_was(halls, clock):
    detect = halls.research.projects.create(slug="detect", parent=halls.vision)
    faces = halls.research.projects.create(slug="faces", parent=detect)
    for project in (halls.vision, detect, faces, halls.language):
        run(halls, clock, HOUR, project=project)
    hour, boss = 3_600_000, halls.finance

    assert amounts(boss, by="department") == {"research/vision": 3 * hour, "research/language": hour}
    inside = {"research/vision": hour, "research/detect": 2 * hour}
    assert amounts(halls.vision_dev, by="department", owner="research/vision") == inside
    assert amounts(make_user("low", detect), by="department") == {"research/detect": 2 * hour}

    detect.parent = halls.language
    detect.save()
    run(halls, clock, HOUR, project=faces)
    assert amounts(boss, by="department") == {"research/vision": 3 * hour, "research/language": 2 * hour}
    assert amounts(boss, owner="research/language") == {"research/language": hour, "research/faces": hour}
    detect.parent = None
    detect.save()
    run(halls, clock, HOUR, project=detect)
    series = chart_of(report(boss, by="department"), lambda group: group.name).series
    assert {name: sum(values) for name, values in series.items()} == {
        "research/vision": 10.8,
        "research/language": 7.2,
        "research/detect": 3.6,
    }


def test_tags_are_matched_whole_and_by_case(halls, clock):
    for tags in ({"grant": "a", "2024": "é=%"}, {"grant": "A"}, {"subgrant": "a", "note": "grant=a"}, {}):
        run(halls, clock, HOUR, cost_tags=tags)
    user, hour = halls.vision_dev, 3_600_000
    assert amounts(user, by="tag:grant") == {"a": hour, "A": hour, "": 2 * hour}
    assert amounts(user, by="tag:2024", where=["tag:grant=a"]) == {"é=%": hour}
    assert report(user, where=["tag:grant="]).total.amount == 2 * hour
    assert report(user, where=["tag:2024=é=%"]).tag_names() == ["2024", "grant"]


def test_a_chart_joins_the_smallest_groups_and_loses_nothing(halls, clock):
    for number in range(8):
        run(halls, clock, (number + 1) * 10 * HOUR, cost_tags={"n": str(number)})
    for period, step, slots in (
        ("2027-03", "day", 31),
        ("2027-03-02..2027-06-01", "week", 14),
        ("this-year", "month", 12),
    ):
        answer = report(halls.vision_dev, by="tag:n", period=period)
        chart = chart_of(answer, lambda group: group.name)
        assert (chart.step, len(chart.labels), list(chart.series)) == (step, slots, [*"76543", "Others"])
        assert sum(map(sum, chart.series.values())) == pytest.approx(answer.total.amount / 10**6)


def test_too_much_is_refused_and_never_shown_in_part(halls, clock, monkeypatch):
    for _ in range(17):
        run(halls, clock, 60)
    monkeypatch.setattr(charges, "BATCH", 1)
    with pytest.raises(Refusal, match="still adding up"):
        report(halls.finance)
    sums_catch_up()
    monkeypatch.setattr(reporting, "MAX_ROWS", 16)
    assert report(halls.finance).total.amount == 17 * 60_000
    with pytest.raises(Refusal, match="over 16 rows"):
        figures(halls.finance, by="order")


def test_an_upgrade_sums_the_history_before_anyone_asks(halls, clock, monkeypatch):
    for _ in range(17):
        run(halls, clock, 60)
    monkeypatch.setattr(charges, "BATCH", 1)
    call_command("migrate", plan=True, verbosity=0)
    with pytest.raises(Refusal, match="still adding up"):
        report(halls.finance)
    call_command("migrate", verbosity=0)
    assert report(halls.finance).total.amount == 17 * 60_000


def test_a_report_is_not_refused_for_the_lines_that_it_has_just_charged(halls, clock, monkeypatch):
    for _ in range(17):
        start(halls)
    monkeypatch.setattr(charges, "BATCH", 1)
    clock.shift(60)
    answer = reporting.Report(halls.vision_dev, question_of(), to_the_minute=True)
    assert answer.total.amount == 17 * 60_000


def test_a_credit_for_a_line_comes_off_its_user_and_its_tag(halls, clock):
    cause = LedgerLine.objects.get(order_id=job(halls, clock, HOUR, cost_tags={"grant": "a"}).pk)
    credit_post(actor="test", key="k", owner=halls.research, amount=600_000, reason="Outage", cause=cause)
    assert amounts(halls.vision_dev, by="user,tag:grant") == {"vision-dev,a": 3_000_000}


def test_a_scaled_service_stays_its_orderers_with_the_hours_that_it_paid_for(db, clock):
    shop = Shop(clock)
    Service.objects.update(max_replicas=8)
    (service,) = settle(shop.order("serve", gpus=1, replicas=3, cost_tags={"grant": "a"}))
    for replicas in (5, 2, 1, 2):
        order_change(actor=shop.operator, order=service, replicas=replicas)
        settle(service)
        shop.wait(HOUR, service)
        sums_catch_up()
    order_cancel(actor=shop.admin, order=service)
    for _ in range(2):
        shop.wait(2)
    ((key, each),) = figures(shop.admin, by="user,tag:grant").items()
    assert (key, each.failures, each.amount) == ("ada,a", 0, shop.billed() * 10**6)
    assert each.allocated_gpu_hours == each.gpu_hours == pytest.approx(10**7, rel=1e-3)
