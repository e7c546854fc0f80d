"""REST routes that order, quote, read, cancel and rerun chains."""

from collections.abc import Mapping
from typing import Any

import django_filters as filters
from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field, extend_schema_serializer
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from portal.orders.api.input import OPTIONAL, AfterField, NameOrId, OrderInput, VariantInput, as_json
from portal.orders.api.output import ReasonSerializer
from portal.web.api.access import caller
from portal.web.api.base import Scoped, summaries
from portal.web.api.fields import MoneyField, StrictSerializer, ThousandthsField, texts, validated
from portal.web.api.filtering import ProjectFilter
from portal.web.api.idempotency import KEY
from scheduling.chains.ending import chain_cancel
from scheduling.chains.progress import StepProgress, chain_costs, failed_step, steps_progress
from scheduling.chains.steps import require_small
from scheduling.chains.submitting import chain_rerun, chain_submit
from scheduling.models import Chain, ChainState
from scheduling.quotes.chains import chain_quote

EXAMPLE = {
    "service": "gpu-job",
    "project": "research/vision",
    "time_limit_s": 3600,
    "steps": [
        {"name": "prepare", "gpus": 0, "command": ["sleep", "5"], "outputs": ["data"]},
        {"name": "train", "gpus": 4, "command": ["sleep", "5"]},
    ],
}


class StepInput(OrderInput):
    project = None  # type: ignore[assignment]
    service = serializers.CharField(max_length=200, help_text="By default, the chain's.", **OPTIONAL)
    after = AfterField(
        "Steps by name, and ids of orders and sweeps. By default, the step above; with `[]`, none."
    )
    inputs = serializers.DictField(
        child=NameOrId(),
        help_text="For each path, the step or order whose results are put there. By default, those that it follows.",
        **OPTIONAL,
    )
    variants = serializers.ListField(child=VariantInput(), help_text="They make it a sweep.", **OPTIONAL)


class StepsField(serializers.ListField):
    def __init__(self, **options: Any) -> None:
        super().__init__(child=StepInput(), help_text="What each changes in the rest of the body.", **options)

    def to_internal_value(self, data: Any) -> Any:
        """Too many are refused before any is read."""
        if isinstance(data, list):
            variants = (step.get("variants") if isinstance(step, Mapping) else None for step in data)
            require_small([len(each) if isinstance(each, list) else 1 for each in variants])
        return super().to_internal_value(data)


@extend_schema_serializer(examples=[OpenApiExample("Prepare, then train", EXAMPLE, request_only=True)])
class ChainInput(OrderInput):
    steps = StepsField()

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return as_json(super().validate(attrs))


class RerunInput(StrictSerializer):
    from_step = serializers.CharField(
        max_length=63, help_text="It is run again though it succeeded, with all that follows it.", **OPTIONAL
    )
    body = ChainInput(help_text="It replaces the chain's. Steps are matched by name.", **OPTIONAL)


class ChainSerializer(serializers.ModelSerializer[Chain]):
    project = serializers.CharField()
    created_by = serializers.CharField(allow_null=True)

    class Meta:
        model = Chain
        fields = ["id", "name", "project", "state", "attempt", "created_by", "created_at", "ended_at"]


class ChainStepSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    after = texts(help_text="The steps that it follows.")
    state = serializers.CharField(source="telling.state", help_text="Of a sweep, its most telling job's.")
    reason = ReasonSerializer(source="telling.shown_reason", allow_null=True)
    orders = serializers.SerializerMethodField(help_text="Its latest: one, or one for each variant.")
    started_at = serializers.DateTimeField(allow_null=True)
    ended_at = serializers.DateTimeField(allow_null=True)

    @extend_schema_field(serializers.ListField(child=serializers.IntegerField()))
    def get_orders(self, step: StepProgress) -> list[int]:
        return [order.pk for order in step.orders]


class ChainDetailSerializer(ChainSerializer):
    cost = MoneyField(help_text="So far, of every attempt.")
    failed_step = serializers.CharField(allow_null=True)
    steps = ChainStepSerializer(source="progress", many=True, help_text="Each after those that it follows.")
    body = serializers.DictField(help_text="As `POST chains/` takes it.")

    class Meta(ChainSerializer.Meta):
        fields = [*ChainSerializer.Meta.fields, "cost", "failed_step", "steps", "body"]


class StepQuoteOutput(serializers.Serializer[Any]):
    name = serializers.CharField()
    jobs = serializers.IntegerField(help_text="More than one for a sweep.")
    site = serializers.CharField(source="offer.site.slug", help_text="Where it is expected to run.")
    gpu_model = serializers.CharField(source="offer.gpu_model", allow_null=True)
    plan = serializers.CharField(source="offer.expected_plan")
    gpus = ThousandthsField(source="offer.order.gpus", help_text="Per replica.")
    replicas = serializers.IntegerField(source="offer.order.replicas")
    hourly_price = MoneyField(source="offer.hourly_price", help_text="Of one job.")
    max_cost = MoneyField(allow_null=True, help_text="Of all its jobs.")
    estimated_start = serializers.DateTimeField(allow_null=True)
    estimated_end = serializers.DateTimeField(allow_null=True)


class ChainQuoteOutput(serializers.Serializer[Any]):
    max_cost = MoneyField(allow_null=True, help_text="If every step runs to its time limit.")
    estimated_start = serializers.DateTimeField(allow_null=True, help_text="Null if no start is in sight.")
    estimated_end = serializers.DateTimeField(allow_null=True, help_text="Null if no end is in sight.")
    reason = ReasonSerializer(
        allow_null=True, help_text="Why it may not get to its end, or else why it would not start at once."
    )
    needs_approval = serializers.BooleanField(help_text="The times assume that it is approved at once.")
    steps = StepQuoteOutput(many=True)


class ChainFilter(filters.FilterSet):
    project = ProjectFilter()
    state = filters.ChoiceFilter(choices=ChainState.choices)


def _answer(chain: Chain, status: int = 200) -> Response:
    steps = steps_progress(chain)
    failed = failed_step(steps)
    vars(chain).update(
        progress=steps, cost=sum(chain_costs(chain).values()), failed_step=failed and failed.name
    )
    return Response(ChainDetailSerializer(chain).data, status)


@summaries("chains", list="List chains, newest first")
class Chains(Scoped, mixins.ListModelMixin, GenericViewSet[Chain]):
    queryset = Chain.objects.select_related("project__organisation", "created_by").defer("body", "steps")
    serializer_class = ChainSerializer
    filterset_class = ChainFilter
    lookup_value_converter = "int"

    @extend_schema(
        summary="Order a chain, whole or not at all",
        request=ChainInput,
        responses={201: ChainDetailSerializer},
        parameters=[KEY],
    )
    def create(self, request: Request) -> Response:
        body, key = validated(ChainInput, request.data), request.headers.get(KEY.name, "")
        chain = chain_submit(user=caller(request), body=body, idempotency_key=key)
        response = _answer(chain, 201)
        response["Location"] = request.build_absolute_uri(f"{request.path}{chain.pk}/")
        return response

    @extend_schema(
        summary="Price a chain, and estimate its end",
        description="It changes nothing. A chain that would be refused gets the same refusal here.",
        request=ChainInput,
        responses=ChainQuoteOutput,
    )
    @action(["post"], detail=False)
    def quote(self, request: Request) -> Response:
        quote = chain_quote(user=caller(request), body=validated(ChainInput, request.data))
        return Response(ChainQuoteOutput(quote).data)

    @extend_schema(summary="Read a chain, with its steps", responses=ChainDetailSerializer)
    def retrieve(self, request: Request, pk: int) -> Response:
        return _answer(self.get_object())

    @extend_schema(
        summary="Cancel every step that has not ended", request=None, responses=ChainDetailSerializer
    )
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: int) -> Response:
        return _answer(chain_cancel(actor=caller(request), chain=self.get_object()))

    @extend_schema(
        summary="Run a chain again from the step that failed",
        request=RerunInput,
        responses=ChainDetailSerializer,
    )
    @action(["post"], detail=True)
    def rerun(self, request: Request, pk: int) -> Response:
        chain = self.get_object()
        return _answer(chain_rerun(user=caller(request), chain=chain, **validated(RerunInput, request.data)))
