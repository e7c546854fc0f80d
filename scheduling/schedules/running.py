"""Orders what is due. A run, its record and the schedule's next time are one transaction, so each time runs once."""

import logging
from collections import defaultdict, deque
from datetime import datetime, timedelta
from itertools import takewhile

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from accounts.models import Action, Project, User
from accounts.notifications import notify
from accounts.standby import is_on_standby
from common.errors import Refusal
from common.times import epoch, time_text
from scheduling.chains.templates import template_order
from scheduling.models import Chain, Order, Schedule, ScheduleRun
from scheduling.orders.transitions import StoredReason
from scheduling.schedules.cron import due_times
from scheduling.schedules.managing import locked_schedule, schedule_announce, schedule_suspend
from scheduling.wording import sentence

logger = logging.getLogger(__name__)

Outcome = ScheduleRun.Outcome
LATEST_START = timedelta(minutes=15)  # after its due time, as over a restart
CATCH_UP_WITHIN = timedelta(days=31)
MAX_CAUGHT_UP = 100
DUE_AT = "BERTH_DUE_AT"


def schedules_run() -> None:
    due = list(Schedule.objects.filter(next_at__lte=timezone.now()).values_list("pk", flat=True))
    # A restored copy must not order what the portal in control does.
    for pk in due if due and not is_on_standby() else ():
        try:
            with transaction.atomic():
                _advance(locked_schedule(pk), timezone.now())
        except Exception:
            logger.exception("Schedule %s is due, but could not be run; the next pass tries again.", pk)


def schedules_review() -> None:
    """Pauses those that can no longer order, without waiting for their due times."""
    owned = defaultdict(list)
    for pk, owner, project in Schedule.objects.exclude(next_at=None).values_list("pk", "owner", "project"):
        owned[owner].append((pk, project))
    users = User.objects.in_bulk(owned.keys() - {None})
    for owner, schedules in owned.items():
        projects = Project.objects.for_user(users[owner], Action.ORDER) if owner else Project.objects.none()
        allowed = projects.filter(is_active=True, pk__in={project for _, project in schedules})
        kept = set(allowed.values_list("pk", flat=True))
        for pk in (pk for pk, project in schedules if project not in kept):
            with transaction.atomic():
                if not (schedule := locked_schedule(pk)).paused:
                    schedule_suspend(schedule)


def _advance(schedule: Schedule, now: datetime) -> None:
    first = schedule.next_at
    if first is None or first > now or schedule_suspend(schedule):
        return
    within, most = (CATCH_UP_WITHIN, MAX_CAUGHT_UP) if schedule.catch_up else (LATEST_START, 1)
    since = max(first - timedelta(seconds=1), now - within)
    owed = deque(takewhile(now.__ge__, due_times(schedule.cron, schedule.time_zone, since)), most)
    due = owed[0] if owed else None
    if due != first:
        _record(schedule, first, Outcome.MISSED, {"code": "missed", "until": epoch(due or now)})
    earlier = _still_running(schedule) if due and not schedule.overlap else None
    if due and earlier and schedule.catch_up:
        schedule.next_at = due  # its turn comes when the earlier run has ended
    else:
        if due and earlier:
            _record(schedule, due, Outcome.SKIPPED, {"code": "overlap", "due_at": epoch(earlier.due_at)})
        elif due:
            _order(schedule, due)
        schedule.next_at = next(due_times(schedule.cron, schedule.time_zone, due or now), None)
    schedule.save(update_fields=["next_at"])


def _still_running(schedule: Schedule) -> ScheduleRun | None:
    """Not only the latest: an older chain may have been run again."""
    live = Order.objects.live().filter(project=schedule.project_id).order_by()
    # Each by itself, so that the database starts from the live orders, and not from every past run.
    ways = (Q(order__in=live), Q(order__sweep__in=live.values("sweep")), Q(chain__in=live.values("chain")))
    running = [run for way in ways for run in schedule.runs.filter(way).order_by()]
    return max(running, key=lambda run: run.pk, default=None)


def _order(schedule: Schedule, due: datetime) -> None:
    assert schedule.owner
    variables = {DUE_AT: f"{due:%Y-%m-%dT%H:%M:%SZ}"}
    try:
        with transaction.atomic():
            made = template_order(schedule.owner, schedule.template, name=schedule.name, env=variables)
    except Refusal as refusal:
        if refusal.status >= 500:
            raise
        _record(schedule, due, Outcome.REFUSED, {"code": refusal.code, "message": refusal.message})
    else:
        _record(schedule, due, Outcome.ORDERED, made=made)


def _record(
    schedule: Schedule,
    due: datetime,
    outcome: str,
    reason: StoredReason | None = None,
    made: Order | Chain | None = None,
) -> None:
    link = {"chain" if isinstance(made, Chain) else "order": made}
    run = schedule.runs.create(due_at=due, outcome=outcome, reason=reason, **link)
    schedule_announce(schedule, outcome, reason, due_at=due, order=run.order_id, chain=run.chain_id)
    if reason:
        notify(
            [schedule.owner],
            topic="schedule",
            subject=f"The schedule {schedule} did not run at {time_text(due)}",
            body=sentence(reason),
            link=schedule.get_absolute_url(),
            key=f"schedule:{schedule.pk}:{outcome}:{timezone.now():%F}",
        )
