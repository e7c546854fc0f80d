"""The SDK's calls that book, change and cancel reservations."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, Unpack

from berth_client.models import Reservation, Window
from berth_client.parts import Part, given, new_key, route_of
from berth_client.requests import HoldChanges, HoldFields


class Reservations(Part):
    def reserve(self, *, idempotency_key: str | None = None, **fields: Unpack[HoldFields]) -> Reservation:
        """Of a series, the first reservation. A time without a zone is local."""
        body = self._with_project(fields)
        return Reservation.read(
            self._portal.json("POST", "reservations/", body, key=idempotency_key or new_key())
        )

    def earliest_window(
        self,
        *,
        gpus: int,
        duration: timedelta,
        after: datetime | None = None,
        project: str | None = None,
        site: str | None = None,
        gpu_model: str | None = None,
        commitment: str | None = None,
    ) -> Window:
        wish = {"gpus": gpus, "duration_s": round(duration.total_seconds()), "after": after}
        where = {
            "project": project or self.project,
            "site": site,
            "gpu_model": gpu_model,
            "commitment": commitment,
        }
        return Window.read(self._portal.json("GET", "reservations/earliest/", query=wish | where))

    def reservation(self, reservation: Reservation | int) -> Reservation:
        return Reservation.read(self._portal.json("GET", route_of(reservation, "reservations")))

    def reservations(self, **filters: Any) -> Iterator[Reservation]:
        return map(Reservation.read, self._portal.pages("reservations/", filters))

    def change_reservation(
        self, reservation: Reservation | int, **changes: Unpack[HoldChanges]
    ) -> Reservation:
        return Reservation.read(
            self._portal.json("PATCH", route_of(reservation, "reservations"), given(changes))
        )

    def preview_reservation_change(
        self, reservation: Reservation | int, **changes: Unpack[HoldChanges]
    ) -> list[str]:
        """What `change_reservation` would cost, as sentences. It changes nothing."""
        route = f"{route_of(reservation, 'reservations')}preview/"
        return list(self._portal.json("POST", route, given(changes), repeatable=True)["effects"])

    def cancel_reservation(self, reservation: Reservation | int, *, later_too: bool = False) -> Reservation:
        route = f"{route_of(reservation, 'reservations')}cancel/"
        return Reservation.read(self._portal.json("POST", route, {"later_too": later_too}, repeatable=True))

    def waive_no_show(self, reservation: Reservation | int, *, note: str = "") -> Reservation:
        """For operators: takes its whole charge off the bill."""
        route = f"{route_of(reservation, 'reservations')}waive/"
        return Reservation.read(self._portal.json("POST", route, {"note": note}, repeatable=True))
