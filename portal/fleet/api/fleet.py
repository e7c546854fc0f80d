"""REST routes for the use of pools and nodes, and for draining, cordoning and retiring them."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from common.previews import previewed
from portal.fleet.filters import NodeFilter
from portal.fleet.naming import MAX_TARGETS, targets_named
from portal.web.api.access import caller
from portal.web.api.base import OperatorView
from portal.web.api.fields import GibField, StrictSerializer, ThousandthsField, integers, texts, validated
from portal.web.api.paging import OnePage
from portal.web.api.quick import QuickSerializer
from scheduling.inventory.impact import impact_of
from scheduling.inventory.use import cards_of, fleet_pools, node_uses, pool_uses
from scheduling.models import Node
from scheduling.operations.equipment import OPERATIONS, equipment_operate

TAGS = ["operators"]


class FleetPoolSerializer(serializers.Serializer[Any]):
    slug = serializers.CharField(source="pool.slug")
    site = serializers.CharField(source="pool.site")
    backend = serializers.CharField(source="pool.backend")
    lifecycle = serializers.CharField(source="pool.lifecycle")
    fault = serializers.CharField(source="pool.fault", help_text="Why its back end does not answer.")
    gpu_models = texts()
    nodes = serializers.IntegerField(source="totals.nodes")
    unhealthy_nodes = serializers.IntegerField(source="totals.troubled")
    gpus = serializers.IntegerField(source="totals.cards")
    gpus_in_use = ThousandthsField(source="totals.used")
    gpus_idle = ThousandthsField(source="totals.idle")
    gpus_out_of_service = ThousandthsField(source="totals.out_of_service")


class Fleet(OperatorView, GenericAPIView[Any]):
    pagination_class = OnePage

    @extend_schema(summary="Each pool's use and health", tags=TAGS, responses=FleetPoolSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.get_paginated_response(FleetPoolSerializer(pool_uses(fleet_pools()), many=True).data)


class NodeSerializer(QuickSerializer):
    id = serializers.IntegerField(source="node.pk")
    name = serializers.CharField(source="node.name")
    pool = serializers.CharField(source="node.pool")
    state = serializers.CharField(
        help_text="`active`, `degraded` (a card is unhealthy), or why it is closed."
    )
    lifecycle = serializers.CharField(source="node.lifecycle")
    cordoned = serializers.BooleanField(source="node.cordoned")
    quarantined = serializers.BooleanField(source="node.quarantined")
    health = serializers.CharField(source="node.health")
    health_reason = serializers.CharField(source="node.health_reason")
    unschedulable = serializers.CharField(source="node.unschedulable", help_text="As its back end reports.")
    rack = serializers.CharField(source="node.rack")
    fabric = serializers.CharField(source="node.fabric")
    clique = serializers.CharField(source="node.clique", help_text="Its NVLink clique, if it is in one.")
    architecture = serializers.CharField(source="node.architecture", help_text="Of its CPUs.")
    dra = serializers.BooleanField(source="node.dra", help_text="Its cards are claimed through DRA.")
    gpu_model = serializers.CharField(help_text="Empty if it has no GPUs.")
    gpu_product = serializers.CharField(source="node.product", help_text="What it calls its GPUs.")
    gpus = serializers.IntegerField(source="cards")
    gpus_in_use = ThousandthsField(source="used")
    gpus_unhealthy = serializers.IntegerField(source="failed")
    cpus = ThousandthsField(source="node.cpus")
    memory_gib = GibField(source="node.memory_mib")


class CardPartSerializer(serializers.Serializer[Any]):
    order = serializers.IntegerField()
    project = serializers.CharField()
    plan = serializers.CharField()
    mig_profile = serializers.CharField()
    offset = ThousandthsField(help_text="Where on the card it begins, from 0 to 1.")
    share = ThousandthsField()


class CardSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="device.pk")
    index = serializers.IntegerField(source="device.index")
    uuid = serializers.CharField(source="device.uuid")
    state = serializers.ChoiceField(["idle", "in_use", "held", "unhealthy"])
    health_reason = serializers.CharField(source="device.health_reason")
    reservation = serializers.IntegerField(source="reservation.pk", allow_null=True)
    parts = CardPartSerializer(many=True)


class NodeDetailSerializer(NodeSerializer):
    devices = CardSerializer(many=True, read_only=True)


class Nodes(OperatorView, GenericViewSet[Node]):
    queryset = Node.objects.none()
    serializer_class = NodeSerializer
    filterset_class = NodeFilter
    lookup_value_converter = "int"
    ordering = "pk"

    def get_queryset(self) -> QuerySet[Node]:
        return Node.objects.select_related("pool").defer("details", "pool__kubeconfig", "pool__options")

    @extend_schema(summary="List nodes", tags=TAGS)
    def list(self, request: Request) -> Response:
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or ()
        return self.get_paginated_response(NodeSerializer(node_uses(page), many=True).data)

    @extend_schema(
        summary="Read a node, with its cards and who has them", tags=TAGS, responses=NodeDetailSerializer
    )
    def retrieve(self, request: Request, pk: int) -> Response:
        uses = node_uses([get_object_or_404(self.get_queryset(), pk=pk)])
        return Response(
            {**NodeSerializer(uses[0]).data, "devices": CardSerializer(cards_of(uses)[pk], many=True).data}
        )


def _ids(help_text: str) -> serializers.ListField:
    child = serializers.IntegerField(min_value=1, max_value=2**63 - 1)
    return serializers.ListField(child=child, required=False, max_length=MAX_TARGETS, help_text=help_text)


class OperationInput(StrictSerializer):
    operation = serializers.ChoiceField(list(OPERATIONS))
    pools = texts(required=False, max_length=MAX_TARGETS, help_text="Slugs.")
    nodes = _ids("Ids, in place of pools.")
    devices = _ids("Ids, in place of pools.")
    dry_run = serializers.BooleanField(default=False, help_text="Only say who would be affected.")


class CapacitySerializer(serializers.Serializer[Any]):
    site = serializers.CharField()
    gpu_model = serializers.CharField()
    before = serializers.IntegerField(help_text="Cards that take work.")
    after = serializers.IntegerField(help_text="The same, without these.")
    committed = serializers.IntegerField()


class OperationSerializer(serializers.Serializer[Any]):
    dry_run = serializers.BooleanField()
    changed = serializers.IntegerField(help_text="How many were not in that state already.")
    running_orders = integers()
    volumes = integers(help_text="Those whose data is nowhere else. They stay.")
    networks = integers(help_text="Those of these pools. They stay.")
    stranded_orders = integers(help_text="Waiting, with no other pool that could take them.")
    reservations = integers()
    commitments = integers()
    capacity = CapacitySerializer(many=True)
    effects = texts(help_text="What becomes of stopped work and of reservations.")


class Operations(OperatorView):
    @extend_schema(
        summary="Drain, cordon, retire or restore pools, nodes or cards",
        description="All of them or none. The answer says who was there beforehand.",
        tags=TAGS,
        request=OperationInput,
        responses=OperationSerializer,
    )
    def post(self, request: Request) -> Response:
        body = validated(OperationInput, request.data)
        operation, dry_run = OPERATIONS[body.pop("operation")], body.pop("dry_run")
        targets = targets_named(operation, **body)
        impact = impact_of(targets)
        answer = {
            "dry_run": dry_run,
            "running_orders": list(impact.runs.values_list("order", flat=True)),
            "volumes": list(impact.volumes.values_list("pk", flat=True)),
            "networks": list(impact.networks.values_list("pk", flat=True)),
            "stranded_orders": list(impact.stranded.values_list("pk", flat=True)),
            "reservations": list(impact.reservations.values_list("pk", flat=True)),
            "commitments": [commitment.pk for commitment in impact.commitments],
            "capacity": impact.capacity if operation.disturbs else [],
        }
        with previewed(confirmed=not dry_run) as preview:
            answer["changed"] = equipment_operate(actor=caller(request), operation=operation, targets=targets)
        return Response(OperationSerializer(answer | {"effects": preview.texts}).data)
