"""Fills a blank database with the demo's estate and history."""

from datetime import timedelta
from pathlib import Path
from string import Template

from django.db import connection, transaction
from django.utils import timezone

from accounts.models import Notification, Organisation, User
from billing.accrual import metering_catch_up
from catalogue.models import Service, Site
from common.locking import CAPACITY, lock
from portal.demo import story
from portal.demo.clock import clock_at
from portal.demo.logins import password_create
from portal.demo.readings import readings_invent
from portal.demo.stage import Stage
from portal.estate.apply import estate_apply
from scheduling.reports.summing import sums_catch_up

ESTATE = Path(__file__).with_name("estate.yaml")


def is_blank() -> bool:
    return not any(model.objects.exists() for model in (Site, Organisation, Service))


@transaction.atomic
def demo_seed() -> None:
    """One transaction, so that a seed that is interrupted leaves nothing behind."""
    lock(CAPACITY)
    now = timezone.now().replace(microsecond=0)
    opening = now - story.DAYS * story.DAY - story.HOUR
    term = {"starts": opening.date(), "ends": opening.date() + timedelta(days=365)}
    earlier = list(User.objects.values_list("username", flat=True))
    with clock_at(opening):
        estate_apply(actor="berth demo", content=Template(ESTATE.read_text()).substitute(term).encode())
        stage = Stage(now)
        story.script(stage)
        stage.play()
        readings_invent(now)
        metering_catch_up()
        sums_catch_up()
    Notification.objects.filter(created_at__lt=now - story.DAY).update(read_at=now)
    password_create(list(User.objects.exclude(username__in=earlier).values_list("username", flat=True)))
    connection.run_on_commit.clear()  # a month of wake-ups for a worker that has not started
