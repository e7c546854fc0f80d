"""Quotes, and a waiting order's outlook, over REST."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.orders.api.input import OrderInput, order_request
from portal.orders.api.output import ReasonSerializer, WordedReasonSerializer
from portal.web.api.access import caller
from portal.web.api.fields import MoneyField, ThousandthsField, validated
from scheduling.models import Order
from scheduling.quotes.quoting import quote_make
from scheduling.quotes.waiting import outlook_of


class OfferOutput(serializers.Serializer[Any]):
    hourly_price = MoneyField(help_text="For the whole order, where it is expected to run.")
    max_cost = MoneyField(
        allow_null=True,
        help_text="If every try runs to its time limit, at the dearest place allowed. Null if it has no limit.",
    )
    estimated_start = serializers.DateTimeField(allow_null=True, help_text="Null if no start is in sight.")
    reason = ReasonSerializer(allow_null=True, help_text="Why it would not start at once.")
    site = serializers.CharField(source="site.slug", help_text="Where it is expected to run.")
    gpu_model = serializers.CharField(allow_null=True)
    plan = serializers.CharField(source="order.plan")
    expected_plan = serializers.CharField(help_text="Differs from `plan` if the commitment will be full.")
    fallback_price = MoneyField(
        allow_null=True,
        help_text="The most an hour, if a committed order can come to run off its commitment. Otherwise null.",
    )
    commitment_ends_at = serializers.DateTimeField(
        allow_null=True, help_text="If the order may outlast its commitment. From then on it is on-demand."
    )
    gpus = ThousandthsField(source="order.gpus", help_text="Per replica.")
    replicas = serializers.IntegerField(source="order.replicas")
    simulated = serializers.BooleanField()


class AlternativeOutput(OfferOutput):
    changes = serializers.DictField(help_text="Put these into the order's body to order it.")


class ModelQuoteOutput(serializers.Serializer[Any]):
    gpu_model = serializers.CharField()
    hourly_price = MoneyField(source="offer.hourly_price", allow_null=True, help_text="For the whole order.")
    max_cost = MoneyField(source="offer.max_cost", allow_null=True)
    estimated_start = serializers.DateTimeField(source="offer.estimated_start", allow_null=True)
    site = serializers.CharField(source="offer.site.slug", allow_null=True)
    reason = ReasonSerializer(
        source="offer.reason", allow_null=True, help_text="Why it would not start at once."
    )
    refusal = WordedReasonSerializer(
        allow_null=True, help_text="Why it could never run on this model. The figures are then null."
    )


class QuoteOutput(OfferOutput):
    needs_approval = serializers.BooleanField(
        source="order.service.requires_approval", help_text="The start assumes that it is approved at once."
    )
    alternatives = AlternativeOutput(many=True, help_text="Up to three that are sooner or cheaper.")
    gpu_models = ModelQuoteOutput(
        source="by_model",
        many=True,
        help_text="Each of the order's `gpu_models` by itself, the cheapest first.",
    )


class OutlookOutput(serializers.Serializer[Any]):
    place = serializers.IntegerField(allow_null=True, help_text="In the queue, from 1.")
    estimated_start = serializers.DateTimeField(allow_null=True, help_text="Null if no start is in sight.")
    remedy = serializers.CharField(allow_null=True, help_text="What would unblock it.")


class Quotes(APIView):
    @extend_schema(
        summary="Price an order and estimate its start",
        description="It changes nothing. An order that would be refused gets the same refusal here.",
        request=OrderInput,
        responses=QuoteOutput,
    )
    def post(self, request: Request) -> Response:
        quote = quote_make(user=caller(request), request=order_request(validated(OrderInput, request.data)))
        return Response(QuoteOutput(quote).data)


class OrderOutlook(APIView):
    @extend_schema(
        summary="A waiting order's place, start and remedy",
        description="All are null once it no longer waits.",
        responses=OutlookOutput,
    )
    def get(self, request: Request, pk: int) -> Response:
        order = get_object_or_404(Order.objects.for_user(caller(request)).with_details(), pk=pk)
        return Response(OutlookOutput(outlook_of(order)).data)
