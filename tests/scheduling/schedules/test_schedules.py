"""One run for each due time. The clock begins on a Monday at 08:00 UTC."""

from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from django.utils import timezone

from accounts.models import Delivery, Installation, Membership, Notification, Standby, Webhook
from common.errors import Refusal
from scheduling.chains.submitting import chain_rerun
from scheduling.chains.templates import chain_template_save
from scheduling.models import Chain, Order, Quota
from scheduling.orders.templates import template_delete, template_save
from scheduling.schedules import running
from scheduling.schedules.cron import due_times, first_due
from scheduling.schedules.managing import schedule_create, schedule_pause, schedule_resume, schedule_update
from scheduling.schedules.running import schedules_review, schedules_run
from tests.builders import make_user, settle

pytestmark = pytest.mark.usefixtures("clock")
JOB = {"service": "gpu-job", "project": "research/vision", "command": ["sleep", "10"]}
HOUR = 3600


def schedule_of(halls, cron="@hourly", body=JOB, **values):
    save = chain_template_save if "steps" in body else template_save
    template = save(user=halls.vision_dev, name="nightly", body=body)
    return schedule_create(user=halls.vision_dev, template=template, cron=cron, **values)


def later(clock, seconds):
    clock.shift(seconds)
    for _ in range(2):
        settle()
        schedules_run()
    settle()


def runs(schedule):
    return [f"{run.due_at:%H:%M} {run.outcome}" for run in schedule.runs.order_by("pk")]


def times(cron, start, count):
    after = datetime.fromisoformat(start).replace(tzinfo=UTC)
    return [f"{due:%d %H:%M}" for due in islice(due_times(cron, "Europe/Berlin", after), count)]


def test_a_time_of_day_is_due_once_on_the_days_when_the_clocks_change():
    assert times("30 2 * * *", "2027-03-27T00:00", 3) == ["27 01:30", "28 01:00", "29 00:30"]
    assert times("30 2 * * *", "2027-10-30T00:00", 3) == ["30 00:30", "31 00:30", "01 01:30"]
    assert times("30 2 * * *", "2027-10-31T01:10", 1) == ["01 01:30"]  # asked in the repeated hour
    assert times("0 * * * *", "2027-10-30T23:30", 3) == ["31 00:00", "31 01:00", "31 02:00"]
    assert times("0,30 2 * * *", "2027-03-28T00:00", 2) == ["28 01:00", "29 00:00"]


@pytest.mark.parametrize(
    ("cron", "zone", "message"),
    [
        ("61 * * * *", "UTC", "Bad minute"),
        ("* * * * * *", "UTC", "Give minute, hour"),
        ("@reboot", "UTC", "Give minute, hour"),
        ("0 0 30 2 *", "UTC", "Bad day-of-month"),
        ("0 0 */20 * 1L", "UTC", "never comes"),
        ("* * * * *", "../etc/passwd", "no time zone"),
    ],
)
def test_what_cannot_be_used_is_refused(cron, zone, message):
    with pytest.raises(Refusal, match=message):
        first_due(cron, zone, timezone.now())


def test_each_due_time_is_ordered_once_in_its_owners_name(halls, clock):
    Webhook.objects.create(name="all", events=["schedule"])
    schedule = schedule_of(halls, "0 10,11 * * *", time_zone="Europe/Berlin")
    later(clock, HOUR - 1)
    assert runs(schedule) == []
    later(clock, 1)
    later(clock, HOUR + 600)  # after a restart
    assert runs(schedule) == ["09:00 ordered", "10:00 ordered"]
    last, _ = Order.objects.all()
    assert (last.name, last.created_by, last.env) == (
        "nightly",
        halls.vision_dev,
        {"BERTH_DUE_AT": "2027-03-01T10:00:00Z"},
    )
    assert [each.data["order"] for each in Delivery.objects.filter(type="schedule.ordered")] == [
        last.pk,
        _.pk,
    ]


def test_a_worker_that_dies_halfway_leaves_nothing_and_the_next_runs_it(halls, clock, monkeypatch):
    schedule = schedule_of(halls)
    with monkeypatch.context() as patched:
        patched.setattr(running, "schedule_announce", lambda *args, **more: 1 / 0)
        later(clock, HOUR)
    assert not Order.objects.exists()
    later(clock, 5)
    assert (runs(schedule), Order.objects.count()) == (["09:00 ordered"], 1)


def test_by_default_times_that_passed_in_an_outage_are_not_run(halls, clock):
    schedule = schedule_of(halls)
    later(clock, 3 * HOUR + 60)
    later(clock, HOUR + 1800)
    assert runs(schedule) == ["09:00 missed", "11:00 ordered", "12:00 missed"]
    assert Notification.objects.get(topic="schedule").subject.startswith(
        "The schedule nightly did not run at"
    )


def test_catching_up_runs_them_in_turn(halls, clock):
    schedule = schedule_of(halls, catch_up=True)
    later(clock, 3 * HOUR + 1800)
    assert runs(schedule) == ["09:00 ordered"]
    for _ in range(3):
        later(clock, 11)
    assert runs(schedule) == ["09:00 ordered", "10:00 ordered", "11:00 ordered"]


def test_catching_up_is_bounded(halls, clock):
    schedule = schedule_of(halls, "* * * * *", catch_up=True)
    later(clock, 400 * 86400)
    assert runs(schedule) == ["08:01 missed", "06:21 ordered"]


LONG = {"command": ["sleep", "5000"]}


@pytest.mark.parametrize(
    "work", [LONG, {"variants": [{}, LONG]}, {"steps": [LONG, {}]}], ids=["job", "sweep", "chain"]
)
def test_a_time_is_skipped_while_the_run_before_goes_on_unless_overlap_is_allowed(halls, clock, work):
    schedule = schedule_of(halls, body=JOB | work)
    later(clock, HOUR)
    later(clock, HOUR)
    assert runs(schedule) == ["09:00 ordered", "10:00 skipped"]
    schedule_update(user=halls.vision_dev, schedule=schedule, overlap=True, cron="5 * * * *")
    later(clock, 300)
    assert (runs(schedule)[2:], Chain.objects.count()) == (["10:05 ordered"], 2 * ("steps" in work))


def test_an_older_chain_that_is_run_again_counts_as_a_run_that_goes_on(halls, clock):
    schedule = schedule_of(halls, body=JOB | {"steps": [{"name": "only"}]})
    for seconds in (HOUR, 60, HOUR - 60, 60, HOUR - 65):
        later(clock, seconds)
    chain_rerun(user=halls.vision_dev, chain=Chain.objects.earliest("pk"), from_step="only")
    later(clock, 5)
    assert runs(schedule) == ["09:00 ordered", "10:00 ordered", "11:00 skipped"]


def test_a_run_that_is_refused_is_recorded_and_the_next_is_tried(halls, clock):
    schedule = schedule_of(halls)
    Quota.objects.filter(pk=halls.research_quota.pk).update(gpus=0)
    later(clock, HOUR)
    assert "quota is 0 GPUs" in Notification.objects.get(topic="schedule").body
    halls.research_quota.save()
    later(clock, HOUR)
    assert runs(schedule) == ["09:00 refused", "10:00 ordered"]


@pytest.mark.parametrize("noticed_by", [schedules_review, schedules_run])
def test_it_pauses_when_its_owner_loses_the_role_until_another_takes_it_over(halls, clock, noticed_by):
    schedule, admin = schedule_of(halls), make_user("admin", halls.vision, "admin")
    schedules_review()
    assert not Notification.objects.exists()
    Membership.objects.filter(user=halls.vision_dev).update(role="viewer")
    clock.shift(HOUR)
    noticed_by()
    schedule.refresh_from_db()
    assert (schedule.paused["code"], Order.objects.count()) == ("owner_left", 0)
    assert {told.user for told in Notification.objects.filter(topic="schedule")} == {halls.vision_dev, admin}
    with pytest.raises(Refusal, match="does not allow"):
        schedule_resume(user=halls.vision_dev, schedule=schedule)
    schedule_resume(user=admin, schedule=schedule)
    later(clock, HOUR)
    assert (runs(schedule), Order.objects.get().created_by) == (["10:00 ordered"], admin)


def test_the_times_of_a_pause_are_never_run(halls, clock):
    schedule = schedule_pause(user=halls.vision_dev, schedule=schedule_of(halls, catch_up=True))
    later(clock, 2 * HOUR + 1)
    assert schedule_resume(user=halls.vision_dev, schedule=schedule).next_at == timezone.now() + timedelta(
        seconds=HOUR - 1
    )
    assert runs(schedule) == []


def test_a_portal_on_standby_orders_nothing(halls, clock):
    schedule = schedule_of(halls)
    Installation(standby=Standby.RESTORED).save()
    clock.shift(HOUR)
    schedules_run()
    assert runs(schedule) == []


def test_nobody_changes_what_runs_in_anothers_name(halls):
    schedule, other = schedule_of(halls), make_user("other", halls.vision)
    with pytest.raises(Refusal, match="orders this template"):
        template_delete(user=other, template=schedule.template)
    template_save(user=other, name="nightly", body=JOB | LONG, replace=True)
    schedule.refresh_from_db()
    assert schedule.owner == other
    assert schedule_update(user=halls.vision_dev, schedule=schedule, name="new").owner == halls.vision_dev


def test_a_time_that_has_run_is_not_due_again_after_the_clock_is_set_back(halls, clock):
    schedule = schedule_of(halls)
    later(clock, HOUR)
    clock.shift(-600)
    schedule_resume(user=halls.vision_dev, schedule=schedule_pause(user=halls.vision_dev, schedule=schedule))
    later(clock, 600)
    later(clock, HOUR)
    assert runs(schedule) == ["09:00 ordered", "10:00 ordered"]
