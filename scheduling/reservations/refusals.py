"""Words why a reservation cannot be booked, and names no other tenant."""

from typing import Any

from common.errors import Refusal
from common.times import time_text
from common.units import from_thousandths
from scheduling.engine import Reason
from scheduling.limits.quotas import quota_named
from scheduling.reservations.windows import Window
from scheduling.wording import quota_text, sentence

NEVER = ("residency", "no_capable_pool")  # another time would not help
AMOUNTS = ("asked", "free", "most", "held", "limit", "used", "set_aside", "committed")
SENTENCES = {
    "capacity": "Only {free} of the {asked} GPUs are free for the whole window.",
    "hold_cap": "The cap lets {most} GPUs of this pool be held at once. {held} are held in this window,"
    " and this asks for {asked}.",
    "quota": "{quota} is {limit} {gpus}. In this window {used} are in use and {set_aside} are set"
    " aside for reservations and commitments, and this asks for {asked}.",
    "reserved": "The GPUs that are left in this window are committed.",
    "commitment": "The commitment covers {committed} GPUs for the whole of this window. {used} are taken,"
    " and this asks for {asked}.",
}


def refusal_of(reason: Reason, earliest: Window | None, *, searched: bool) -> Refusal:
    figures: dict[str, Any] = {
        name: from_thousandths(value) if name in AMOUNTS and isinstance(value, int) else value
        for name, value in reason.details.items()
    }
    figures["gpus"] = f"{figures.get('model') or ''} GPUs".lstrip()
    figures["quota"] = quota_text(reason.details) if reason.code == "quota" else ""
    known = SENTENCES.get(reason.code)
    message = known.format(**figures) if known else sentence(reason.as_json())
    if reason.code in NEVER:
        return Refusal(reason.code, message, field="site")
    if earliest:
        message += f" The earliest window that fits starts at {time_text(earliest.starts_at)}."
    elif searched:
        message += " No later window fits either."
    window = (
        {name: f"{moment:%Y-%m-%dT%H:%M:%SZ}" for name, moment in earliest._asdict().items()}
        if earliest
        else None
    )
    which = quota_named(reason.details) if reason.code == "quota" else {}
    return Refusal(reason.code, message, status=409, earliest_window=window, **which)
