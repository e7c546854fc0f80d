"""Tells whatever acts outside the database whether this portal is on standby. `scheduling/standby.py` puts it there."""

from accounts.models import Installation
from common.errors import Refusal

ON_STANDBY = "This portal is on standby, and leaves clusters and hosts alone until an operator takes over."


def is_on_standby() -> bool:
    return bool(Installation.current().standby)


def on_standby() -> Refusal:
    return Refusal("standby", ON_STANDBY, status=503)


def require_control() -> None:
    if is_on_standby():
        raise on_standby()
