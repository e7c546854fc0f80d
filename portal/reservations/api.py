"""REST routes for reservations, the calendar, waste and maintenance windows."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from common.errors import Refusal, invalid
from common.related import with_related
from portal.reservations import serializers as shapes
from portal.web.api.access import IsOperator, caller
from portal.web.api.base import ComputedList, Scoped, summaries
from portal.web.api.fields import validated
from portal.web.api.filtering import IdFilter, ProjectFilter
from portal.web.api.idempotency import KEY
from portal.web.api.previews import PreviewOutput, preview_of
from scheduling.models import MaintenanceWindow, Node, Pool, Reservation, ReservationState
from scheduling.models.reservations import RESERVATION_DETAILS
from scheduling.reservations.booking import (
    reservation_approve,
    reservation_book,
    reservation_reject,
    window_find,
)
from scheduling.reservations.changing import reservation_cancel, reservation_change
from scheduling.reservations.figures import pool_figures
from scheduling.reservations.maintenance import maintenance_cancel, maintenance_for, maintenance_schedule
from scheduling.reservations.request import ReservationRequest
from scheduling.reservations.timeline import timeline_for
from scheduling.reservations.waiving import no_show_waive
from scheduling.reservations.windows import in_utc, window_of

ID = "[0-9]{1,18}"


class ReservationFilter(filters.FilterSet):
    state = filters.MultipleChoiceFilter(choices=ReservationState.choices, distinct=False)
    project = ProjectFilter()
    series = IdFilter()


@summaries(list="List reservations", retrieve="Read a reservation")
class Reservations(Scoped, viewsets.ReadOnlyModelViewSet[Reservation]):
    queryset = with_related(Reservation.objects.all(), *RESERVATION_DETAILS)
    serializer_class = shapes.ReservationOutput
    filterset_class = ReservationFilter
    lookup_value_regex = ID

    def _answer(self, reservation: Reservation, status: int = 200) -> Response:
        return Response(self.get_serializer(self.get_queryset().get(pk=reservation.pk)).data, status=status)

    @extend_schema(
        summary="Book a reservation",
        description="A series is booked whole or not at all, and the answer is its first reservation."
        " A 409 carries `earliest_window`.",
        request=shapes.ReservationInput,
        responses={201: shapes.ReservationOutput},
        parameters=[KEY],
    )
    def create(self, request: Request) -> Response:
        wish = ReservationRequest(**validated(shapes.ReservationInput, request.data))
        key = request.headers.get(KEY.name, "")
        return self._answer(
            reservation_book(actor=caller(request), request=wish, idempotency_key=key)[0], 201
        )

    @extend_schema(summary="Change or extend a reservation", request=shapes.ReservationChange)
    def partial_update(self, request: Request, pk: str) -> Response:
        reservation = self.get_object()
        changes = validated(shapes.ReservationChange, request.data, partial=True)
        if changes.pop("project", reservation.project.path) != reservation.project.path:
            raise invalid("project", "A reservation cannot move to another project.")
        return self._answer(reservation_change(actor=caller(request), reservation=reservation, **changes))

    @extend_schema(
        summary="Preview a change to a reservation",
        request=shapes.ReservationChange(partial=True),
        responses=PreviewOutput,
    )
    @action(["post"], detail=True)
    def preview(self, request: Request, pk: str) -> Response:
        return preview_of(lambda: self.partial_update(request, pk))

    @extend_schema(summary="Cancel a reservation", request=shapes.CancelInput)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        reservation, options = self.get_object(), validated(shapes.CancelInput, request.data)
        return self._answer(reservation_cancel(actor=caller(request), reservation=reservation, **options))

    @extend_schema(summary="Approve a reservation (operators)", request=None)
    @action(["post"], detail=True)
    def approve(self, request: Request, pk: str) -> Response:
        return self._answer(reservation_approve(actor=caller(request), reservation=self.get_object()))

    @extend_schema(summary="Reject a reservation (operators)", request=shapes.NoteInput)
    @action(["post"], detail=True)
    def reject(self, request: Request, pk: str) -> Response:
        reservation, options = self.get_object(), validated(shapes.NoteInput, request.data)
        return self._answer(reservation_reject(actor=caller(request), reservation=reservation, **options))

    @extend_schema(summary="Waive the charge of a no-show (operators)", request=shapes.NoteInput)
    @action(["post"], detail=True)
    def waive(self, request: Request, pk: str) -> Response:
        reservation, options = self.get_object(), validated(shapes.NoteInput, request.data)
        return self._answer(no_show_waive(actor=caller(request), reservation=reservation, **options))

    @extend_schema(
        summary="Find the earliest window", parameters=[shapes.SearchInput], responses=shapes.WindowOutput
    )
    @action(["get"], detail=False)
    def earliest(self, request: Request) -> Response:
        wish = validated(shapes.SearchInput, request.query_params)
        start = in_utc(wish.pop("after", timezone.now()), "after")
        end = start + timedelta(seconds=wish.pop("duration_s"))
        found = window_find(
            user=caller(request), request=ReservationRequest(**wish, starts_at=start, ends_at=end)
        )
        if found is None:
            raise Refusal("no_window", "No window of that size can be held within the lead time.", status=409)
        return Response(shapes.WindowOutput(found).data)


@extend_schema(summary="Free, held and committed GPUs over time", parameters=[shapes.RangeInput])
class Timeline(ComputedList):
    serializer_class = shapes.LaneOutput

    def get_queryset(self) -> Any:
        times = validated(
            shapes.RangeInput, {name: value for name, value in self.request.GET.items() if name != "limit"}
        )
        start = in_utc(times.get("starts_at", timezone.now()), "starts_at")
        return timeline_for(
            caller(self.request), window_of(start, times.get("ends_at", start + timedelta(days=7)))
        )


@extend_schema(summary="Each pool's waste and show-up rate over the last 30 days")
class Waste(ComputedList):
    serializer_class = shapes.PoolFiguresOutput

    def get_queryset(self) -> Any:
        return pool_figures(caller(self.request), timezone.now())


@summaries(list="List maintenance windows", destroy="Call off a maintenance window (operators)")
class Maintenance(
    mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet[MaintenanceWindow]
):
    queryset = MaintenanceWindow.objects.none()
    serializer_class = shapes.MaintenanceOutput
    lookup_value_regex = ID

    def get_permissions(self) -> Any:
        return super().get_permissions() if self.action == "list" else [IsOperator()]

    def get_queryset(self) -> QuerySet[MaintenanceWindow]:
        return maintenance_for(caller(self.request))

    @extend_schema(
        summary="Schedule maintenance (operators)",
        request=shapes.MaintenanceInput,
        responses={201: shapes.MaintenanceOutput},
    )
    def create(self, request: Request) -> Response:
        body = validated(shapes.MaintenanceInput, request.data)
        if (pool := Pool.objects.filter(slug=body.pop("pool")).first()) is None:
            raise invalid("pool", "There is no such pool.")
        known: dict[str, Node] = {node.name: node for node in pool.nodes.all()}
        names = body.pop("nodes", known)
        if unknown := [name for name in names if name not in known]:
            raise invalid("nodes", f"{pool} has no node {unknown[0][:253]}.")
        window = maintenance_schedule(actor=caller(request), nodes=[known[name] for name in names], **body)
        return Response(self.get_serializer(self.get_queryset().get(pk=window.pk)).data, status=201)

    @extend_schema(
        summary="Preview a maintenance window (operators)",
        request=shapes.MaintenanceInput,
        responses=PreviewOutput,
    )
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        return preview_of(lambda: self.create(request))

    def perform_destroy(self, instance: MaintenanceWindow) -> None:
        maintenance_cancel(actor=caller(self.request), window=instance)
