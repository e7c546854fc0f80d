"""Creates, changes, pauses and deletes schedules. One runs in the name of whoever last changed it."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.audit import SYSTEM, audit_record, audit_state, delete_audited
from accounts.events import Event, publish
from accounts.models import Action, Project, User
from accounts.notifications import admins_of, notify
from common.errors import Refusal, forbidden, invalid
from common.locking import lock
from scheduling.models import OrderTemplate, Schedule
from scheduling.orders.transitions import StoredReason
from scheduling.schedules.cron import first_due
from scheduling.wording import sentence

MAX_SCHEDULES = 100  # of a project


def may_order(user: User | None, project_id: int) -> bool:
    return bool(user and Project.objects.for_user(user, Action.ORDER).filter(pk=project_id).exists())


def _require_right(user: User, project_id: int) -> None:
    if not may_order(user, project_id):
        raise forbidden("Your role in this project does not allow changing its schedules.")


def locked_schedule(schedule_id: int) -> Schedule:
    if schedule := Schedule.objects.select_for_update(no_key=True).filter(pk=schedule_id).first():
        return schedule
    raise Refusal("not_found", "This schedule has just been deleted.", status=404)


@transaction.atomic
def schedule_create(*, user: User, template: OrderTemplate, cron: str, **values: Any) -> Schedule:
    """Also `name`, `time_zone`, `overlap` and `catch_up`."""
    project = template.project
    _require_right(user, project.pk)
    lock(f"templates of project {project.pk}")
    if project.schedules.count() >= MAX_SCHEDULES:
        raise Refusal("too_many", f"A project can have {MAX_SCHEDULES} schedules.", status=409)
    schedule = Schedule(project=project, template=template, cron=cron, **{"time_zone": "UTC", **values})
    schedule.name = schedule.name or template.name
    _save(user, schedule, is_retimed=True)
    audit_record(actor=user, action="create", target=schedule)
    return schedule


@transaction.atomic
def schedule_update(*, user: User, schedule: Schedule, **values: Any) -> Schedule:
    _require_right(user, schedule.project_id)
    lock(f"templates of project {schedule.project_id}")
    schedule = locked_schedule(schedule.pk)
    before, times = audit_state(schedule), (schedule.cron, schedule.time_zone)
    for name, value in values.items():
        setattr(schedule, name, value)
    if schedule.template.project_id != schedule.project_id:
        raise invalid("template", f"Choose a template of {schedule.project}.")
    if audit_state(schedule) != before:
        _save(user, schedule, is_retimed=times != (schedule.cron, schedule.time_zone))
        audit_record(actor=user, action="update", target=schedule, before=before)
    return schedule


def _save(user: User, schedule: Schedule, *, is_retimed: bool) -> None:
    if not schedule.project.is_active:
        raise Refusal("not_approved", f"The project {schedule.project} is archived.", status=403)
    if not 0 < len(schedule.name) <= 100:
        raise invalid("name", "Give the schedule a name of at most 100 characters.")
    if schedule.project.schedules.filter(name=schedule.name).exclude(pk=schedule.pk).exists():
        message = f"{schedule.project} has a schedule called {schedule.name} already."
        raise Refusal("name_taken", message, field="name", status=409)
    schedule.cron, schedule.owner = " ".join(schedule.cron.split()), user
    last = schedule.runs.first() if schedule.pk else None  # it is ahead if the clock has been set back
    due = first_due(
        schedule.cron, schedule.time_zone, max(timezone.now(), last.due_at) if last else timezone.now()
    )
    if is_retimed and not schedule.paused:
        schedule.next_at = due
    schedule.save()


@transaction.atomic
def schedule_pause(*, user: User, schedule: Schedule) -> Schedule:
    """What it has ordered goes on."""
    _require_right(user, schedule.project_id)
    schedule = locked_schedule(schedule.pk)
    if not schedule.paused:
        _pause(user, schedule, {"code": "schedule_paused", "by": str(user)})
    return schedule


def schedule_suspend(schedule: Schedule) -> bool:
    """Pauses a locked schedule that can no longer order, and says whether it did."""
    if not schedule.project.is_active:
        reason = {"code": "archived", "message": "Its project was archived."}
    elif not may_order(schedule.owner, schedule.project_id):
        reason = {"code": "owner_left", "owner": str(schedule.owner or "Its owner")}
    else:
        return False
    _pause(SYSTEM, schedule, reason)
    subject = f"The schedule {schedule} of {schedule.project} is paused"
    admins = set(admins_of(schedule.project))
    notify(admins, topic="schedule", subject=subject, body=sentence(reason), link=schedule.get_absolute_url())
    notify({schedule.owner} - admins, topic="schedule", subject=subject, body=sentence(reason))
    return True


def _pause(actor: User | str, schedule: Schedule, reason: StoredReason) -> None:
    before = audit_state(schedule)
    schedule.paused, schedule.next_at = reason, None
    schedule.save(update_fields=["paused", "next_at"])
    audit_record(actor=actor, action="pause", target=schedule, before=before)
    schedule_announce(schedule, "paused", reason)


@transaction.atomic
def schedule_resume(*, user: User, schedule: Schedule) -> Schedule:
    """From its next due time on. Those of the pause are never run."""
    _require_right(user, schedule.project_id)
    schedule = locked_schedule(schedule.pk)
    if schedule.paused:
        before, schedule.paused = audit_state(schedule), None
        _save(user, schedule, is_retimed=True)
        audit_record(actor=user, action="resume", target=schedule, before=before)
        schedule_announce(schedule, "resumed")
    return schedule


@transaction.atomic
def schedule_delete(*, user: User, schedule: Schedule) -> None:
    """Its template stays, and what it has ordered goes on."""
    _require_right(user, schedule.project_id)
    delete_audited(locked_schedule(schedule.pk), user)


def schedule_announce(schedule: Schedule, what: str, reason: StoredReason | None = None, **more: Any) -> None:
    worded = reason and {"code": reason["code"], "message": sentence(reason)}
    data = {"id": schedule.pk, "name": schedule.name, "project": schedule.project.path, "reason": worded}
    data |= more | {"path": schedule.get_absolute_url()}
    text = f"Schedule {schedule} of {schedule.project}: {what}. {worded['message'] if worded else ''}".strip()
    publish([Event(f"schedule.{what}", schedule.project.organisation_id, schedule.project_id, text, data)])
