"""REST routes for the autoscaling of pools and of inference services."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.web.api.access import caller
from portal.web.api.base import ComputedList, OperatorView, order_of
from portal.web.api.fields import MoneyField, StrictSerializer, integers, validated
from scheduling.autoscaling.nodes import group_pause
from scheduling.autoscaling.overview import Scaling, Spending, Supply, scale_ups, supply_of_pools
from scheduling.autoscaling.replicas import SETTINGS, scaling_remove, scaling_set
from scheduling.models import NodeGroup, ReplicaScaling, ScaleUp

TAGS = ["supply"]


class NodeScalingOutput(serializers.Serializer[Scaling]):
    preset = serializers.CharField(source="group.preset")
    min_nodes = serializers.IntegerField(source="group.baseline")
    max_nodes = serializers.IntegerField(source="group.max_nodes")
    paused = serializers.BooleanField(source="group.paused")
    nodes = serializers.IntegerField()
    coming = serializers.IntegerField()
    leaving = serializers.IntegerField()
    retry_at = serializers.DateTimeField(allow_null=True, help_text="After a request that brought no nodes.")
    checked_at = serializers.DateTimeField(source="status.checked_at", allow_null=True)
    fault = serializers.CharField(source="status.fault", allow_blank=True)


class BurstSpendingOutput(serializers.Serializer[Spending]):
    spent = MoneyField(help_text="This month.")
    idle = MoneyField(help_text="What rented GPUs that no order used have cost this month.")
    promised = MoneyField(help_text="The most that placed work may still cost.")
    cap = MoneyField(allow_null=True)


class SupplyOutput(serializers.Serializer[Supply]):
    pool = serializers.CharField(source="pool.slug")
    autoscaling = NodeScalingOutput(allow_null=True)
    burst = BurstSpendingOutput(allow_null=True)


class ScaleUpOutput(serializers.ModelSerializer[ScaleUp]):
    pool = serializers.CharField(source="pool.slug")
    state = serializers.CharField(help_text=", ".join(ScaleUp.State.values))
    orders = integers()
    latency_s = serializers.FloatField(allow_null=True)

    class Meta:
        model = ScaleUp
        fields = [
            "id",
            "pool",
            "state",
            "nodes",
            "arrived",
            "orders",
            "cause",
            "asked_at",
            "ended_at",
            "latency_s",
        ]


class ReplicaScalingInput(StrictSerializer, serializers.ModelSerializer[ReplicaScaling]):
    class Meta:
        model = ReplicaScaling
        fields = SETTINGS


class ReplicaScalingOutput(serializers.ModelSerializer[ReplicaScaling]):
    min_replicas = serializers.IntegerField(source="order.wanted_replicas")
    replicas = serializers.IntegerField(help_text="With those that wait to start.")

    class Meta:
        model = ReplicaScaling
        fields = [*SETTINGS, "min_replicas", "replicas", "queue", "polled_at", "fault", "obstacle"]


@extend_schema(summary="List the pools that scale or are rented", tags=TAGS)
class SupplyList(OperatorView, ComputedList):
    serializer_class = SupplyOutput

    def get_queryset(self) -> Any:
        return supply_of_pools(timezone.now())


@extend_schema(summary="List requests for nodes", tags=TAGS)
class ScaleUpList(OperatorView, generics.ListAPIView[ScaleUp]):
    serializer_class = ScaleUpOutput

    def get_queryset(self) -> QuerySet[ScaleUp]:
        return scale_ups()


class _Switch(OperatorView):
    paused: bool

    def post(self, request: Request, slug: str) -> Response:
        group_pause(
            actor=caller(request), group=get_object_or_404(NodeGroup, pool__slug=slug), paused=self.paused
        )
        return Response(status=204)


@extend_schema(summary="Pause a pool's autoscaling", tags=TAGS, request=None, responses={204: None})
class Pause(_Switch):
    paused = True


@extend_schema(summary="Resume a pool's autoscaling", tags=TAGS, request=None, responses={204: None})
class Resume(_Switch):
    paused = False


class OrderAutoscaling(APIView):
    @extend_schema(summary="An inference service's autoscaling", tags=TAGS, responses=ReplicaScalingOutput)
    def get(self, request: Request, pk: int) -> Response:
        return Response(
            ReplicaScalingOutput(get_object_or_404(ReplicaScaling, order=order_of(request, pk))).data
        )

    @extend_schema(
        summary="Set an inference service's autoscaling",
        tags=TAGS,
        request=ReplicaScalingInput,
        responses=ReplicaScalingOutput,
    )
    def put(self, request: Request, pk: int) -> Response:
        order = order_of(request, pk)
        scaling = scaling_set(
            actor=caller(request), order=order, **validated(ReplicaScalingInput, request.data)
        )
        return Response(ReplicaScalingOutput(scaling).data)

    @extend_schema(summary="Return an inference service to its baseline", tags=TAGS, responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        scaling_remove(actor=caller(request), order=order_of(request, pk))
        return Response(status=204)
