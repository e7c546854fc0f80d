"""The due times of a cron expression in a time zone. cronsim reads it as Debian's cron does, clock changes included."""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from common.errors import invalid
from common.times import known_zones

NICKNAMES = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}
FORM = "Give minute, hour, day of month, month and day of week, as in 30 2 * * MON-FRI."


def _expression(cron: str) -> str:
    return NICKNAMES.get(cron.strip().lower(), cron)


def due_times(cron: str, zone: str, after: datetime) -> Iterator[datetime]:
    """In UTC, each once and later than `after`."""
    last = after
    for moment in CronSim(_expression(cron), after.astimezone(ZoneInfo(zone))):
        # In an hour that the clocks repeat, a time of day that is ahead on the wall may have passed already.
        if (due := moment.astimezone(UTC)) > last:
            yield (last := due)


def first_due(cron: str, zone: str, after: datetime) -> datetime:
    """Refuses an expression or a zone that cannot be used."""
    if zone not in known_zones():
        raise invalid("time_zone", f"There is no time zone {zone[:64]}. Give one such as Europe/Berlin.")
    if len(_expression(cron).split()) != 5:
        raise invalid("cron", FORM)
    try:
        return next(due_times(cron, zone, after))
    except CronSimError as error:
        raise invalid("cron", f"{error}. {FORM}") from None
    except StopIteration:
        raise invalid("cron", "This time never comes.") from None


def cron_text(cron: str) -> str:
    """Such as "At 02:30 on Monday through Friday"."""
    return CronSim(_expression(cron), datetime.fromtimestamp(0, UTC)).explain()
