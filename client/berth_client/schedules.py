"""The SDK's calls for templates, and for the schedules that order them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Unpack

from berth_client.chains import Chains
from berth_client.models import Document, Reason
from berth_client.parts import given, new_key
from berth_client.requests import OrderFields, ScheduleFields, StepFields, Variant


@dataclass(frozen=True)
class Template(Document):
    id: int
    project: str
    name: str
    body: dict[str, Any]


@dataclass(frozen=True)
class Schedule(Document):
    id: int
    project: str
    name: str
    template: int
    owner: str | None
    cron: str
    description: str
    time_zone: str
    overlap: bool
    catch_up: bool
    paused: Reason | None
    next_at: datetime | None


@dataclass(frozen=True)
class ScheduleRun(Document):
    due_at: datetime
    outcome: str  # ordered, skipped, missed or refused
    reason: Reason | None
    order: int | None
    chain: int | None


def _route(schedule: Schedule | int) -> str:
    return f"schedules/{schedule.id if isinstance(schedule, Schedule) else int(schedule)}/"


class Schedules(Chains):
    def templates(self, *, project: str | None = None) -> Iterator[Template]:
        return map(Template.read, self._portal.pages("templates/", {"project": project}))

    def save_template(
        self,
        template_name: str,
        *,
        steps: Sequence[StepFields] | None = None,
        variants: Sequence[Variant] | None = None,
        replace: bool = False,
        **fields: Unpack[OrderFields],
    ) -> Template:
        """Of an order; with `variants` of a sweep, and with `steps` of a chain."""
        body = self._order_body(fields) if steps is None else self._chain_body(steps, fields)
        parts = {"name": template_name, "steps": body.pop("steps", None), "variants": variants, "body": body}
        saved = self._portal.json("POST", "templates/", given(parts) | {"replace": replace}, repeatable=True)
        return Template.read(saved)

    def create_schedule(self, template: Template | int, **fields: Unpack[ScheduleFields]) -> Schedule:
        """It needs `cron`. Without a `time_zone`, that is read in UTC."""
        body = given(fields) | {"template": template.id if isinstance(template, Template) else template}
        return Schedule.read(self._portal.json("POST", "schedules/", body, key=new_key()))

    def schedule(self, schedule: Schedule | int) -> Schedule:
        return Schedule.read(self._portal.json("GET", _route(schedule)))

    def schedules(self, *, project: str | None = None) -> Iterator[Schedule]:
        return map(Schedule.read, self._portal.pages("schedules/", {"project": project}))

    def schedule_runs(self, schedule: Schedule | int) -> Iterator[ScheduleRun]:
        """What became of its due times, newest first."""
        return map(ScheduleRun.read, self._portal.pages(f"{_route(schedule)}runs/", {}))

    def change_schedule(self, schedule: Schedule | int, **fields: Unpack[ScheduleFields]) -> Schedule:
        """From then on it orders in your name, as it does after `resume_schedule`."""
        return Schedule.read(self._portal.json("PATCH", _route(schedule), given(fields), repeatable=True))

    def pause_schedule(self, schedule: Schedule | int) -> Schedule:
        return Schedule.read(self._portal.json("POST", f"{_route(schedule)}pause/", repeatable=True))

    def resume_schedule(self, schedule: Schedule | int) -> Schedule:
        return Schedule.read(self._portal.json("POST", f"{_route(schedule)}resume/", repeatable=True))

    def delete_schedule(self, schedule: Schedule | int) -> None:
        self._portal.send("DELETE", _route(schedule))
