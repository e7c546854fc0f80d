"""Serializers that show orders, with their events and explanations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.response import Response

from billing.metering import order_costs
from catalogue.money import money_text
from common.compiled import compiled
from common.related import with_related
from portal.orders.api.input import NameOrId
from portal.web.api.fields import GibField, MoneyField, ThousandthsField, reused, texts
from portal.web.api.long_lists import MAX_WHOLE_BYTES, streamed_list
from portal.web.api.quick import QuickSerializer
from scheduling.models import Attachment, Order, OrderEvent, Placement, Revision, State
from scheduling.models.shared import shared_bytes
from scheduling.wording import sentence

DETAILS = (
    *("project__organisation", "created_by", "service", "site", "gpu_model"),
    *("placement__gpu_model", "placement__pool__site", "pinned_pool__site"),
)
OF_A_RUN = ("id", "pool", "gpu_model", "plan", "assignments", "due_at", "yields_at")
UNLISTED = (
    *("explanation", "access_token", "place", "avoid_nodes", "idempotency_key", "request_digest"),
    *(f"placement__{field.name}" for field in Placement._meta.concrete_fields if field.name not in OF_A_RUN),
)


def text_by_name() -> serializers.DictField:
    return serializers.DictField(child=serializers.CharField())


class ReasonSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.SerializerMethodField()

    def get_message(self, reason: dict[str, Any]) -> str:
        return sentence(reason)


class ReplicaSerializer(serializers.Serializer[Any]):
    node = serializers.CharField(allow_null=True)
    devices = serializers.ListField(child=serializers.IntegerField())


class PlacementSerializer(QuickSerializer):
    site = serializers.CharField(source="pool.site.slug")
    pool = serializers.CharField(source="pool.slug")
    simulated = serializers.BooleanField(source="pool.can.simulated")
    gpu_model = serializers.CharField(allow_null=True)
    plan = serializers.CharField(help_text="Differs from the order's when it runs beyond its commitment.")
    replicas = ReplicaSerializer(source="assignments", many=True)


class ResultsSerializer(serializers.Serializer[Any]):
    files = serializers.IntegerField()
    bytes = serializers.IntegerField()
    missing = serializers.ListField(child=serializers.CharField(), help_text="Outputs that it never wrote.")
    problem = serializers.CharField(allow_null=True, help_text="Why some or all could not be saved.")


class OrderSerializer(QuickSerializer, serializers.ModelSerializer[Order]):
    reason = ReasonSerializer(
        source="shown_reason", allow_null=True, help_text="Why it waits, stops or ended."
    )
    placement = PlacementSerializer(allow_null=True, help_text="Its current or last run.")
    cost = serializers.SerializerMethodField(help_text="So far.")
    service = serializers.CharField()
    project = serializers.CharField()
    site = serializers.CharField(allow_null=True)
    pool = serializers.CharField(
        source="pinned_pool", allow_null=True, help_text="The only one that it can be in, if there is one."
    )
    restorable_until = serializers.DateTimeField(allow_null=True, help_text="Of a volume that has ended.")
    gpu_model = serializers.CharField(allow_null=True)
    gpu_models = texts(help_text="If it takes any of several. `placement` says which it got.")
    created_by = serializers.CharField(allow_null=True)
    replicas = serializers.IntegerField(
        source="wanted_replicas", help_text="As it was ordered, or last scaled."
    )
    due_at = serializers.SerializerMethodField(help_text="While it runs, when it reaches its time limit.")
    gpus = ThousandthsField()
    cpus = ThousandthsField()
    memory_gib = GibField(source="memory_mib")
    min_gpu_memory_gib = GibField(source="min_gpu_memory_mib")
    command = texts()
    args = texts()
    env = text_by_name()
    mounts = text_by_name()
    inputs = serializers.DictField(child=serializers.IntegerField())
    outputs = texts()
    after = serializers.ListField(
        child=NameOrId(), help_text="The ids of the orders and sweeps that it follows."
    )
    results = ResultsSerializer(allow_null=True, help_text="What its last run kept of its `outputs`.")
    secrets = texts()
    cost_tags = text_by_name()
    ports = serializers.ListField(child=serializers.IntegerField())
    volumes = serializers.SerializerMethodField()
    network = serializers.SerializerMethodField()

    class Meta:
        model = Order
        fields = """
            id state reason rank placement preemptions retries exit_code created_at started_at ended_at cost
            service kind project name created_by sweep parent revision plan beyond_commitment site gpu_model
            reservation burst replicas gpus cpus memory_gib rdma mig_profile min_gpu_memory_gib whole_node topology
            size storage_gib time_limit_s max_retries cost_tags image command args env secrets registry_credential
            architecture
            gpu_vendor
            cuda_version ports ssh_key volumes mounts network upload inputs outputs results pool restorable_until
            gpu_models
            after not_before chain
            priority paused signal signal_before_s due_at
        """.split()  # noqa: SIM905

    @extend_schema_field(MoneyField)
    def get_cost(self, order: Order) -> str:
        return money_text(self.context["costs"][order.pk])

    @extend_schema_field(serializers.DateTimeField(allow_null=True))
    def get_due_at(self, order: Order) -> str | None:
        run = order.placement if order.state == State.RUNNING and order.time_limit_s else None
        return serializers.DateTimeField().to_representation(run.due_at) if run and run.due_at else None

    def get_volumes(self, order: Order) -> dict[str, int]:
        return {path: resource for path, resource in self.context["attached"][order.pk] if path}

    def get_network(self, order: Order) -> int | None:
        return next((resource for path, resource in self.context["attached"][order.pk] if not path), None)


def for_listing(orders: QuerySet[Order]) -> QuerySet[Order]:
    """What many orders share is read once, where `with_details` would join and build it for each."""
    own = orders.select_related("placement").defer(*UNLISTED)
    return with_related(own, *DETAILS)


@compiled
def _attachments(orders: list[int]) -> QuerySet[Any]:
    return (
        Attachment.objects.filter(order__in=orders)
        .order_by("pk")
        .values_list("order", "mount_path", "resource")
    )


def order_documents(orders: Iterable[Order]) -> Any:
    """In a number of queries that does not depend on how many there are."""
    return list(_documents(list(orders)))


def orders_answer(found: Iterable[Order], status: int = 200, **others: Any) -> HttpResponseBase:
    """Each job of a sweep repeats what they share, so a long answer is never held whole."""
    orders = list(found)
    if shared_bytes(orders) > MAX_WHOLE_BYTES:
        return streamed_list(_documents(orders), status=status, **others)
    return Response({"results": order_documents(orders), **others}, status)


def _documents(orders: list[Order]) -> Iterator[Any]:
    serializer = reused(OrderSerializer)
    serializer.context["attached"] = attached = defaultdict(list)
    for pk, path, resource in _attachments([order.pk for order in orders]):
        attached[pk].append((path, resource))
    serializer.context["costs"] = order_costs([order.pk for order in orders if order.started_at])
    return map(serializer.to_representation, orders)


class EventSerializer(serializers.ModelSerializer[OrderEvent]):
    reason = ReasonSerializer(allow_null=True)

    class Meta:
        model = OrderEvent
        fields = ["id", "at", "from_state", "to_state", "actor", "reason"]


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    command = texts()
    args = texts()
    env = text_by_name()

    class Meta:
        model = Revision
        fields = ["number", "image", "command", "args", "env"]


class WordedReasonSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()


class StepSerializer(serializers.Serializer[Any]):
    step = serializers.CharField(help_text="requirements, boundaries, capacity or placement.")
    title = serializers.CharField()
    details = texts()


class PassedOverSerializer(WordedReasonSerializer):
    pool = serializers.CharField()
    site = serializers.CharField()


class ExplanationSerializer(serializers.Serializer[Any]):
    order = serializers.IntegerField()
    state = serializers.CharField()
    reason = WordedReasonSerializer(allow_null=True)
    rank = serializers.IntegerField(allow_null=True, help_text="Its place in the queue.")
    steps = StepSerializer(many=True)
    passed_over = PassedOverSerializer(many=True)


class EndpointSerializer(serializers.Serializer[Any]):
    label = serializers.CharField()  # type: ignore[assignment]
    address = serializers.CharField(help_text="The pool's own, which customers may not be able to reach.")
    port = serializers.IntegerField(allow_null=True)
    url = serializers.CharField(
        allow_null=True, help_text="On the gateway. It takes a portal login, an API token or a service's key."
    )


class ConnectionSerializer(serializers.Serializer[Any]):
    endpoints = EndpointSerializer(many=True, help_text="Empty unless it is running.")
    token = serializers.CharField(allow_null=True, help_text="A notebook's own token.")
    note = serializers.CharField(allow_null=True, help_text="Why its ports have no URLs.")
