"""REST routes for schedules and their runs."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_serializer
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from portal.orders.api.input import MAX_ID
from portal.orders.api.output import ReasonSerializer
from portal.orders.api.project_items import ByProject
from portal.web.api.access import caller
from portal.web.api.base import Scoped, summaries
from portal.web.api.fields import StrictSerializer, validated
from scheduling.models import OrderTemplate, Schedule, ScheduleRun
from scheduling.schedules import managing
from scheduling.schedules.cron import cron_text

EXAMPLE = {"template": 1, "cron": "30 2 * * MON-FRI", "time_zone": "Europe/Berlin"}


@extend_schema_serializer(examples=[OpenApiExample("Every weekday night", EXAMPLE, request_only=True)])
class ScheduleInput(StrictSerializer):
    template = serializers.IntegerField(min_value=1, max_value=MAX_ID, help_text="The id of what it orders.")
    cron = serializers.CharField(
        max_length=200, help_text="Minute, hour, day of month, month and day of week."
    )
    time_zone = serializers.CharField(max_length=64, required=False, help_text="By default, UTC.")
    name = serializers.CharField(max_length=100, required=False, help_text="By default, its template's.")
    overlap = serializers.BooleanField(required=False, help_text="Run while the run before has not ended.")
    catch_up = serializers.BooleanField(required=False, help_text="Run the times that were missed, late.")


class ScheduleSerializer(serializers.ModelSerializer[Schedule]):
    project = serializers.CharField()
    owner = serializers.CharField(
        allow_null=True, help_text="Whoever last changed it. It orders in their name."
    )
    description = serializers.SerializerMethodField(help_text="Its `cron` in words.")
    paused = ReasonSerializer(allow_null=True, help_text="Why it is paused. Null if it is not.")

    class Meta:
        model = Schedule
        fields = """
            id project name template owner cron description time_zone overlap catch_up paused next_at created_at
        """.split()  # noqa: SIM905

    def get_description(self, schedule: Schedule) -> str:
        return cron_text(schedule.cron)


class ScheduleRunSerializer(serializers.ModelSerializer[ScheduleRun]):
    reason = ReasonSerializer(allow_null=True, help_text="Why nothing was ordered.")

    class Meta:
        model = ScheduleRun
        fields = ["id", "due_at", "outcome", "reason", "order", "chain"]


@summaries("schedules", list="List schedules", retrieve="Read a schedule", destroy="Delete a schedule")
class Schedules(
    Scoped,
    mixins.ListModelMixin,
    mixins.RetrieveModelMixin,
    mixins.DestroyModelMixin,
    GenericViewSet[Schedule],
):
    queryset = Schedule.objects.select_related("project__organisation", "owner")
    serializer_class = ScheduleSerializer
    filterset_class = ByProject
    lookup_value_converter = "int"

    def _given(self, *, partial: bool) -> dict[str, Any]:
        given = validated(ScheduleInput, self.request.data, partial=partial)
        if "template" in given:
            templates = OrderTemplate.objects.for_user(caller(self.request))
            given["template"] = get_object_or_404(templates, pk=given["template"])
        return given

    @extend_schema(summary="Create a schedule", request=ScheduleInput, responses={201: ScheduleSerializer})
    def create(self, request: Request) -> Response:
        schedule = managing.schedule_create(user=caller(request), **self._given(partial=False))
        return Response(ScheduleSerializer(schedule).data, 201)

    @extend_schema(summary="Change a schedule, and become its owner", request=ScheduleInput)
    def partial_update(self, request: Request, pk: int) -> Response:
        schedule = self.get_object()
        schedule = managing.schedule_update(
            user=caller(request), schedule=schedule, **self._given(partial=True)
        )
        return Response(ScheduleSerializer(schedule).data)

    def perform_destroy(self, instance: Schedule) -> None:
        managing.schedule_delete(user=caller(self.request), schedule=instance)

    @extend_schema(summary="Pause a schedule", request=None)
    @action(["post"], detail=True)
    def pause(self, request: Request, pk: int) -> Response:
        schedule = managing.schedule_pause(user=caller(request), schedule=self.get_object())
        return Response(ScheduleSerializer(schedule).data)

    @extend_schema(summary="Resume a schedule, and become its owner", request=None)
    @action(["post"], detail=True)
    def resume(self, request: Request, pk: int) -> Response:
        schedule = managing.schedule_resume(user=caller(request), schedule=self.get_object())
        return Response(ScheduleSerializer(schedule).data)

    @extend_schema(
        summary="What became of its due times, newest first",
        responses=ScheduleRunSerializer(many=True),
        filters=False,
    )
    @action(["get"], detail=True)
    def runs(self, request: Request, pk: int) -> Response:
        page = self.paginate_queryset(self.get_object().runs.all())
        return self.get_paginated_response(ScheduleRunSerializer(page, many=True).data)
