"""Serializers for reservations, the calendar, waste and maintenance windows."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from catalogue.models import Workload
from portal.web.api.fields import MoneyField, StrictSerializer, ZonedTimeField, reused, texts
from scheduling.models import MaintenanceWindow, Repeat, Reservation
from scheduling.models.reservations import cards_by_reservation
from scheduling.reservations.costs import costs_of
from scheduling.reservations.terms import MAX_GPUS


def _text(help_text: str, longest: int = 200) -> serializers.CharField:
    return serializers.CharField(
        max_length=longest, required=False, allow_blank=True, allow_null=True, help_text=help_text
    )


class WishInput(StrictSerializer):
    project = serializers.CharField(max_length=200, help_text="As organisation/project.")
    site = _text("By default, the cheapest eligible site with room.")
    gpu_model = _text("By default, the cheapest eligible model with room.")
    gpus = serializers.IntegerField(min_value=1, max_value=MAX_GPUS, help_text="Whole cards, in one pool.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in attrs.items() if value is not None}


class ReservationChange(WishInput):
    starts_at = ZonedTimeField()
    ends_at = ZonedTimeField()
    name = _text("A label that only the project sees.", 100)


class ReservationInput(ReservationChange):
    commitment = _text("The slug of a commitment to draw on, which then pays for it.")
    workload = serializers.ChoiceField(
        Workload.values, required=False, help_text="The class that its pool must take."
    )
    repeat = serializers.ChoiceField(Repeat.values, required=False, allow_null=True)
    occurrences = serializers.IntegerField(required=False, help_text="Of a series, the first included.")
    time_zone = _text("The zone whose local time a series keeps; by default, your profile's or UTC.", 64)


class SearchInput(WishInput):
    duration_s = serializers.IntegerField(min_value=1, max_value=2**31 - 1)
    after = ZonedTimeField(required=False, help_text="By default, now.")
    commitment = _text("The slug of a commitment to draw on.")


class NoteInput(StrictSerializer):
    note = serializers.CharField(max_length=500, required=False, allow_blank=True)


class CancelInput(NoteInput):
    later_too = serializers.BooleanField(
        required=False, help_text="Also the later reservations of its series."
    )
    waive = serializers.BooleanField(required=False, help_text="Operators only: charge nothing from now on.")


class HeldNode(serializers.Serializer[Any]):
    node = serializers.CharField()
    devices = serializers.ListField(child=serializers.IntegerField())


class WaivedOutput(serializers.Serializer[Any]):
    cause = serializers.CharField(help_text="outage, out_of_service or operator.")
    gpus = serializers.IntegerField()
    starts_at = serializers.DateTimeField()
    ends_at = serializers.DateTimeField(allow_null=True, help_text="Null while its cause lasts.")


class HoldCostOutput(serializers.Serializer[Any]):
    whole = MoneyField(
        allow_null=True, help_text="Of the whole window at the prices that are set, less what is waived."
    )
    used = MoneyField(help_text="So far.")
    unused = MoneyField(help_text="So far.")
    waived = WaivedOutput(many=True, help_text="GPU time that is charged only if it was used.")


class ReservationOutput(serializers.ModelSerializer[Reservation]):
    project = serializers.CharField(source="project.path")
    site = serializers.CharField(source="site.slug")
    gpu_model = serializers.CharField(source="gpu_model.name")
    pool = serializers.CharField(source="pool.slug")
    commitment = serializers.CharField(source="commitment.slug", allow_null=True)
    nodes = serializers.SerializerMethodField()
    cost = serializers.SerializerMethodField()

    class Meta:
        model = Reservation
        fields = (
            *("id", "name", "state", "project", "site", "gpu_model", "pool", "gpus", "starts_at", "ends_at"),
            *("nodes", "commitment", "series", "free_until", "first_used_at", "short_since", "note", "cost"),
        )

    @extend_schema_field(HeldNode(many=True))
    def get_nodes(self, reservation: Reservation) -> list[dict[str, Any]]:
        if "cards" not in self.context:
            self.context["cards"] = cards_by_reservation([row.pk for row in self._rows(reservation)])
        return [
            {"node": node, "devices": cards} for node, cards in self.context["cards"][reservation.pk].items()
        ]

    @extend_schema_field(HoldCostOutput)
    def get_cost(self, reservation: Reservation) -> dict[str, Any]:
        if "costs" not in self.context:
            self.context["costs"] = costs_of(self._rows(reservation))
        return reused(HoldCostOutput).to_representation(self.context["costs"][reservation.pk])

    def _rows(self, reservation: Reservation) -> list[Reservation]:
        """All that are being shown."""
        return list(self.root.instance or ()) if self.parent else [reservation]


class WindowOutput(serializers.Serializer[Any]):
    site = serializers.CharField(source="place.site.slug")
    gpu_model = serializers.CharField(source="place.gpu_model.name")
    starts_at = serializers.DateTimeField(source="window.starts_at")
    ends_at = serializers.DateTimeField(source="window.ends_at")


class RangeInput(StrictSerializer):
    starts_at = ZonedTimeField(required=False, help_text="By default, now.")
    ends_at = ZonedTimeField(required=False, help_text="By default, a week later.")


class PeriodOutput(serializers.Serializer[Any]):
    starts_at = serializers.DateTimeField()
    ends_at = serializers.DateTimeField()
    yours = serializers.IntegerField()
    held = serializers.IntegerField(help_text="By others.")
    committed = serializers.IntegerField()
    maintenance = serializers.IntegerField()
    free = serializers.IntegerField(help_text="The standing pool, which may be running queued work.")


class LaneOutput(serializers.Serializer[Any]):
    site = serializers.CharField(source="site.slug")
    gpu_model = serializers.CharField(source="gpu_model.name")
    gpus = serializers.IntegerField()
    periods = PeriodOutput(many=True)


class PoolFiguresOutput(serializers.Serializer[Any]):
    pool = serializers.CharField(source="pool.slug")
    site = serializers.CharField(source="pool.site.slug")
    gpus = serializers.IntegerField()
    hold_cap = serializers.IntegerField()
    held_now = serializers.IntegerField()
    since = serializers.DateTimeField()
    held_hours = serializers.FloatField()
    unused_held_hours = serializers.FloatField()
    idle_hours = serializers.FloatField()
    holds = serializers.IntegerField(source="show_ups.holds")
    no_shows = serializers.IntegerField(source="show_ups.no_shows")
    show_up_rate = serializers.FloatField(source="show_ups.rate", allow_null=True)


class MaintenanceInput(StrictSerializer):
    pool = serializers.CharField(max_length=63)
    nodes = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        min_length=1,
        max_length=10_000,
        help_text="By default, all of the pool's.",
    )
    starts_at = ZonedTimeField()
    ends_at = ZonedTimeField()
    reason = serializers.CharField(max_length=200, help_text="Customers read this.")


class MaintenanceOutput(serializers.ModelSerializer[MaintenanceWindow]):
    nodes = texts(source="nodes.all")

    class Meta:
        model = MaintenanceWindow
        fields = ("id", "nodes", "starts_at", "ends_at", "reason")
