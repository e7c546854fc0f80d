"""What the parts of `Client` share: the transport, the default project, routes and bodies."""

import uuid
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from berth_client.models import Order, Reservation

if TYPE_CHECKING:  # httpx takes longer to import than `--help` may.
    from berth_client.transport import Transport


class Part:
    _portal: "Transport"

    @property
    def project(self) -> str:
        raise NotImplementedError

    def _with_project(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return given(fields) | {"project": fields.get("project") or self.project}


def route_of(row: Order | Reservation | int, collection: str = "orders") -> str:
    return f"{collection}/{row.id if isinstance(row, Order | Reservation) else int(row)}/"


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def new_key() -> str:
    return str(uuid.uuid4())
