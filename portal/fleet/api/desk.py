"""REST routes for the queue, the inbox, quota changes and the first run."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from common.locking import CAPACITY, lock
from common.units import to_thousandths
from portal.fleet.api.fleet import TAGS
from portal.fleet.filters import QueueFilter
from portal.fleet.inbox import inbox_sections
from portal.fleet.naming import quota_named
from portal.web.api.access import caller
from portal.web.api.base import OperatorView
from portal.web.api.fields import StrictSerializer, ThousandthsField, integers, validated
from portal.web.api.paging import OnePage
from portal.web.setup import setup_steps
from scheduling.limits.quota_changes import MAX_GPUS, quota_impact, quota_set
from scheduling.limits.quotas import LIMITS
from scheduling.models import Order
from scheduling.operations.inbox import DECISION, FAULT, NOTICE, SHOWN
from scheduling.quotes.queue import Waiting, queue, waiting
from scheduling.wording import sentence


class WaitingSerializer(serializers.Serializer[Any]):
    rank = serializers.IntegerField(
        source="order.rank", allow_null=True, help_text="Null until a cycle ranks it."
    )
    order = serializers.IntegerField(source="order.pk")
    name = serializers.CharField(source="order.name")
    project = serializers.CharField(source="order.project")
    plan = serializers.CharField(source="order.plan")
    gpu_model = serializers.CharField(source="order.gpu_model", allow_null=True)
    gpu_models = serializers.ListField(source="order.gpu_models", child=serializers.CharField())
    gpus = ThousandthsField(source="order.total_gpus", help_text="Of all its replicas.")
    tier = serializers.CharField(allow_null=True)
    fair_share = serializers.FloatField(allow_null=True)
    overdue = serializers.BooleanField(help_text="It has waited the maximum wait, so nodes drain for it.")
    queued_at = serializers.DateTimeField(source="order.queued_at")
    estimated_start = serializers.DateTimeField(allow_null=True)
    reason = serializers.SerializerMethodField(help_text="Its `code` and `message`.")

    def get_reason(self, row: Waiting) -> dict[str, str] | None:
        reason = row.order.shown_reason
        return {"code": reason["code"], "message": sentence(reason)} if reason else None


class Queue(OperatorView, GenericAPIView[Order]):
    queryset = Order.objects.none()
    filterset_class = QueueFilter
    ordering = "position"

    def get_queryset(self) -> QuerySet[Order]:
        return queue()

    @extend_schema(summary="Every waiting order, by rank", tags=TAGS, responses=WaitingSerializer(many=True))
    def get(self, request: Request) -> Response:
        orders: Any = self.filter_queryset(self.get_queryset())
        page: Any = self.paginate_queryset(orders.values("pk", self.ordering))
        return self.get_paginated_response(
            WaitingSerializer(waiting(row["pk"] for row in page), many=True).data
        )


class InboxItemSerializer(serializers.Serializer[Any]):
    group = serializers.ChoiceField([FAULT, DECISION, NOTICE])
    kind = serializers.CharField(help_text="Such as `order`, `reservation`, `commitment` or `node`.")
    id = serializers.IntegerField(
        source="item.id", allow_null=True, help_text="Of that order, node and so on."
    )
    title = serializers.CharField(source="item.title")
    detail = serializers.CharField(source="item.detail")
    since = serializers.DateTimeField(source="item.since", allow_null=True)
    page = serializers.CharField(source="item.url", help_text="A path in the portal.")


class Inbox(OperatorView, GenericAPIView[Any]):
    pagination_class = OnePage

    @extend_schema(
        summary="What needs a person",
        description=f"At most {SHOWN} of each kind: the next appear as these are dealt with.",
        tags=TAGS,
        responses=InboxItemSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        rows = [
            {"group": section.group, "kind": section.kind, "item": item}
            for section in inbox_sections()
            for item in section.items
        ]
        return self.get_paginated_response(InboxItemSerializer(rows, many=True).data)


class SetupStepSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    title = serializers.CharField()
    done = serializers.BooleanField()


class Setup(OperatorView, GenericAPIView[Any]):
    pagination_class = OnePage

    @extend_schema(summary="The steps to a first order", tags=TAGS, responses=SetupStepSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.get_paginated_response(SetupStepSerializer(setup_steps(), many=True).data)


def _limit() -> serializers.IntegerField:
    return serializers.IntegerField(required=False, allow_null=True, min_value=0, max_value=2**31 - 1)


class QuotaChangeInput(StrictSerializer):
    tenant = serializers.CharField(max_length=127, help_text="An organisation, or organisation/project.")
    gpu_model = serializers.CharField(
        default=None, allow_null=True, max_length=100, help_text="Null is all models."
    )
    per_user = serializers.BooleanField(
        default=False, help_text="It limits each person there, not their sum."
    )
    user = serializers.CharField(
        default=None,
        allow_null=True,
        max_length=150,
        help_text="Whose exception to the per-user quota it is.",
    )
    gpus = serializers.DecimalField(
        15, 3, required=False, allow_null=True, min_value=0, max_value=MAX_GPUS, coerce_to_string=False
    )
    cpus = _limit()
    storage_gib = _limit()
    networks = _limit()
    dry_run = serializers.BooleanField(default=False, help_text="Only say who would be affected.")


class QuotaChangeSerializer(serializers.Serializer[Any]):
    dry_run = serializers.BooleanField()
    gpus_taken = ThousandthsField(source="impact.taken", help_text="By work, commitments and reservations.")
    gpus_over = ThousandthsField(source="impact.over", help_text="New work waits, and some leases end.")
    excesses = serializers.ListField(
        source="impact.excesses",
        child=serializers.CharField(),
        help_text="The other limits that are below their use.",
    )
    running_orders = integers()
    too_large_orders = integers(help_text="Waiting, and larger than the whole quota.")


class QuotaChanges(OperatorView):
    @extend_schema(
        summary="Set a quota",
        description="A limit that is left out stays, and null lifts it.",
        tags=TAGS,
        request=QuotaChangeInput,
        responses=QuotaChangeSerializer,
    )
    def post(self, request: Request) -> Response:
        body = validated(QuotaChangeInput, request.data)
        if body.get("gpus") is not None:
            body["gpus"] = to_thousandths(body["gpus"])
        with transaction.atomic():
            lock(CAPACITY)
            quota = quota_named(body["tenant"], body["gpu_model"], body["per_user"], body["user"])
            for name in body.keys() & LIMITS:
                setattr(quota, name, body[name])
            quota_set(actor=caller(request), quota=quota)
            transaction.set_rollback(body["dry_run"])
        impact = quota_impact(quota)
        answer = {
            "dry_run": body["dry_run"],
            "impact": impact,
            "running_orders": list(impact.running.values_list("pk", flat=True)),
            "too_large_orders": list(impact.too_large.values_list("pk", flat=True)),
        }
        return Response(QuotaChangeSerializer(answer).data)
