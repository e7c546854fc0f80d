"""Beat's timetable, on a clock that cannot be stepped. Celery's own sends nothing while the time is set back."""

import time
from typing import Any

from celery.beat import Scheduler

from portal.runtime.due import DueTasks

# Nothing is kept across a restart, so a rare task runs this soon after one.
FIRST_RUN_WITHIN_S = 600


class SteadyScheduler(Scheduler):
    def setup_schedule(self) -> None:
        self.merge_inplace(self.app.conf.beat_schedule)
        now = time.monotonic()
        self._due = {name: now + min(self._interval(name), FIRST_RUN_WITHIN_S) for name in self.schedule}
        self._sent_at = dict.fromkeys(self.schedule, now)
        self._tasks = DueTasks()

    def tick(self, *args: Any, **kwargs: Any) -> float:
        """Sends what is due, and says how long to sleep."""
        now = time.monotonic()
        for name, due in self._due.items():
            if due <= now:
                # Tasks stay in step, so that an idle portal wakes once for several.
                self._due[name] = now + self._interval(name) - (now - due) % self._interval(name)
                if self._tasks.is_due(name, rested_s=now - self._sent_at[name]):
                    self._sent_at[name] = due
                    self.apply_entry(self.schedule[name])
        return min(self.max_interval, max(0, min(self._due.values()) - time.monotonic()))

    def _interval(self, name: str) -> float:
        return self.schedule[name].schedule.seconds
