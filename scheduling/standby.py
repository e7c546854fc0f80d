"""Puts this portal on standby when another may be in control, and keeps its numbers clear of that one's."""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from accounts.audit import SYSTEM, Actor, audit_record
from accounts.models import Installation, Project, Standby
from accounts.models.installation import installation_key
from accounts.notifications import notify, operators
from accounts.standby import ON_STANDBY
from common.locking import CAPACITY, lock
from common.sequences import last_id_read, last_id_write
from scheduling.models import ClusterClaim, Machine, Order, Placement, Pool, Reservation, ScaleUp
from scheduling.models.capabilities import pools_with

logger = logging.getLogger(__name__)

# Customers quote these ids, or objects in clusters and on hosts are named after them.
NUMBERED = (Order, Placement, Project, Reservation, ScaleUp)
# What the other portal may have given out, of each: so many at once, and so many more a second.
BURST_IDS = 100_000
IDS_A_SECOND = 10


@transaction.atomic
def standby_enter(*, cause: Standby, known_until: datetime, actor: Actor = SYSTEM) -> None:
    """What has happened since `known_until` may be missing from the rows."""
    lock(CAPACITY)
    now, installation = timezone.now(), Installation.saved()
    if installation.standby and cause != Standby.RESTORED:
        return
    numbers_skip(now - known_until, BURST_IDS)
    # The copy of a portal that was on standby knows no more than that one did.
    known_until = installation.known_until or known_until if installation.standby else known_until
    Installation.objects.update(
        key=installation_key(),
        standby=cause,
        standby_since=now,
        known_until=known_until,
        cycled_at=min(installation.cycled_at or known_until, known_until),
    )
    # A step can begin after the last cycle. Dated later than that, it would pass for one taken since the takeover.
    Machine.objects.filter(step_since__gt=known_until).update(step_since=known_until)
    ClusterClaim.objects.all().delete()
    Pool.objects.exclude(pools_with("simulated")).update(fault=ON_STANDBY)
    audit_record(actor=actor, action="standby", target=Installation.saved())
    if cause != Standby.RESTORED:
        logger.warning("%s %s", cause.label, ON_STANDBY)
        notify(operators(), topic="health", subject=cause.label, body=ON_STANDBY, link="/takeover/")


def standby_if_replaced(installation: Installation, term: int) -> bool:
    """`term` is what a host or the storage has last heard of."""
    if is_replaced := term > installation.term:
        standby_enter(cause=Standby.FENCED, known_until=installation.cycled_at or timezone.now())
    return is_replaced


def numbers_skip(elapsed: timedelta, more: int = 0) -> None:
    """By the clock, so that a backup which is restored a second time also stays clear of the first copy."""
    count = more + IDS_A_SECOND * max(int(elapsed.total_seconds()), 0)
    for model in NUMBERED:
        last_id_write(model, (last_id_read(model) or 0) + count)
