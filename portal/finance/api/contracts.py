"""REST routes for prices, commitments, bundles and budgets."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import Organisation
from billing.contracts import budget_delete, budget_save, bundle_save, top_up_delete, top_up_save
from billing.models import Budget, Bundle, Commitment, TopUp
from billing.spend import bundle_uses, commitment_uses
from catalogue.models import GpuModel, Measure, Plan, Price, Site
from catalogue.pricing import price_withdraw
from catalogue.products import gpu_model_called
from common.errors import forbidden
from portal.finance.access import owner_named
from portal.web.api.access import caller
from portal.web.api.base import OWNED, Scoped, project_at, summaries
from portal.web.api.fields import MoneyField, StrictSerializer, ZonedTimeField, integers, reused, validated
from portal.web.api.previews import PreviewOutput, preview_of
from portal.web.api.quick import QuickSerializer
from scheduling.limits.budgets import budget_figures
from scheduling.operations.prices import price_publish
from scheduling.reservations.contracts import (
    commitment_approve,
    commitment_reject,
    commitment_request,
    commitment_sell,
    commitment_withdraw,
)

OWNER = "An organisation, or a project as research/vision."


class GpuModelField(serializers.SlugRelatedField):
    def to_internal_value(self, data: Any) -> Any:
        return gpu_model_called(data) or super().to_internal_value(data)


def _named(model: Any, field: str, **options: Any) -> serializers.SlugRelatedField[Any]:
    errors: dict[str, Any] = {"does_not_exist": f"There is no such {model._meta.verbose_name}."}
    kind = GpuModelField if model is GpuModel else serializers.SlugRelatedField
    return kind(field, queryset=model.objects.all(), error_messages=errors, **options)


class PriceFields(StrictSerializer):
    id = serializers.IntegerField(read_only=True)
    meter = serializers.ChoiceField(
        Measure.values, required=False, allow_blank=True, help_text="By default `gpu`. A discount has none."
    )
    gpu_model = _named(GpuModel, "name", required=False, allow_null=True)
    mig_profile = serializers.CharField(required=False, allow_blank=True)
    plan = serializers.ChoiceField(Plan.values, required=False, allow_blank=True)
    site = _named(Site, "slug", required=False, allow_null=True)
    organisation = _named(Organisation, "slug", required=False, allow_null=True)
    burst_pool = serializers.CharField(required=False, allow_blank=True)
    rate = MoneyField(allow_null=True, help_text="Null in a discount, and where a negotiated rate ends.")
    discount = serializers.DecimalField(
        5,
        2,
        required=False,
        allow_null=True,
        help_text="In place of `rate`: an organisation's percentage off the list price. Null ends it.",
    )
    valid_from = ZonedTimeField(required=False)


class PriceInput(PriceFields):
    rate = MoneyField(required=False, allow_null=True, help_text="Null ends a negotiated rate.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "rate" not in attrs and "discount" not in attrs:
            raise serializers.ValidationError({"rate": "This field is required."}, "required")
        return attrs if "rate" in attrs else {"meter": ""} | attrs


class CommitmentUseOutput(serializers.Serializer[Any]):
    used_hours = MoneyField()
    unused_hours = MoneyField()
    used_cost = MoneyField()
    unused_cost = MoneyField()
    utilisation = serializers.FloatField(allow_null=True)


class CommitmentFields(StrictSerializer):
    id = serializers.IntegerField(read_only=True)
    slug = serializers.CharField()
    organisation = serializers.CharField(read_only=True)
    project = serializers.CharField(allow_null=True)
    site = _named(Site, "slug")
    gpu_model = _named(GpuModel, "name")
    gpus = serializers.IntegerField()
    starts_at = ZonedTimeField()
    ends_at = ZonedTimeField()
    rate = MoneyField(read_only=True)
    status = serializers.CharField(read_only=True)
    note = serializers.CharField(read_only=True)
    use = serializers.SerializerMethodField()

    @extend_schema_field(CommitmentUseOutput)
    def get_use(self, commitment: Commitment) -> Any:
        return reused(CommitmentUseOutput).to_representation(self.context["uses"][commitment.pk])


class CommitmentInput(CommitmentFields):
    rate = MoneyField(
        required=False, help_text="Finance and operators give one to sell it, with no approval."
    )


class ApprovalInput(StrictSerializer):
    rate = MoneyField(required=False, help_text="At most the rate of the request.")


class RejectionInput(StrictSerializer):
    note = serializers.CharField(max_length=500, required=False, allow_blank=True)


class BundleFields(StrictSerializer):
    id = serializers.IntegerField(read_only=True)
    slug = serializers.CharField()
    owner = serializers.CharField(help_text=OWNER)
    gpu_model = _named(GpuModel, "name")
    gpu_hours = serializers.IntegerField()
    rate = MoneyField()
    starts_at = ZonedTimeField()
    ends_at = ZonedTimeField()
    hard_stop = serializers.BooleanField(required=False)
    gpu_hours_used = serializers.SerializerMethodField()
    gpu_hours_lost = serializers.SerializerMethodField(help_text="Unused at its expiry.")
    gpu_hours_left = serializers.SerializerMethodField()

    def get_gpu_hours_used(self, bundle: Bundle) -> str:
        return MoneyField().to_representation(self.context["uses"][bundle.pk].used)

    def get_gpu_hours_lost(self, bundle: Bundle) -> str:
        return MoneyField().to_representation(self.context["uses"][bundle.pk].lost)

    def get_gpu_hours_left(self, bundle: Bundle) -> str:
        return MoneyField().to_representation(self.context["uses"][bundle.pk].left)


class BudgetUseOutput(QuickSerializer):
    used = MoneyField()
    promised = MoneyField(
        help_text="What placed work, reservations and commitments may still add in this window."
    )
    forecast = MoneyField(allow_null=True)
    since = serializers.CharField(source="since.label")
    runs_out_at = serializers.DateTimeField(
        allow_null=True, help_text="At the pace so far. Null if it lasts its window, or has run out."
    )


class TopUpFields(StrictSerializer):
    id = serializers.IntegerField(read_only=True)
    reference = serializers.CharField(max_length=100, help_text="Unique in its budget.")
    amount = MoneyField(help_text="In the budget's unit.")
    added_at = serializers.DateTimeField(read_only=True)


class BudgetChange(StrictSerializer):
    slug = serializers.CharField()
    limit = MoneyField(help_text="In the budget's unit.")
    unit = serializers.ChoiceField(Budget.Unit.values, required=False)
    window = serializers.ChoiceField(Budget.Window.values, required=False)
    starts_at = ZonedTimeField(required=False, allow_null=True, help_text="Of the window `term`.")
    ends_at = ZonedTimeField(required=False, allow_null=True, help_text="The first moment outside the term.")
    thresholds = integers(max_length=20, required=False)
    hard = serializers.BooleanField(required=False)


class BudgetFields(BudgetChange, QuickSerializer):
    id = serializers.IntegerField(read_only=True)
    owner = serializers.CharField(help_text=OWNER)
    set_by_tenant = serializers.BooleanField(read_only=True)
    set_by_parent = serializers.BooleanField(
        read_only=True, help_text="Of the tenant's admins, only those above its project may change it."
    )
    top_ups = TopUpFields(many=True, read_only=True)
    total = MoneyField(read_only=True, help_text="The limit and its top-ups.")
    use = serializers.SerializerMethodField()

    @extend_schema_field(BudgetUseOutput)
    def get_use(self, budget: Budget) -> Any:
        return reused(BudgetUseOutput).to_representation(self.context["uses"][budget.pk])


class Readable(Scoped, mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[Any]):
    lookup_value_regex = "[0-9]{1,18}"
    # What the ledger says of each row, read for a whole page at once.
    uses_of: Any = staticmethod(lambda rows: {})

    def get_serializer(self, instance: Any = None, **options: Any) -> Any:
        rows = instance if options.get("many") else [instance]
        uses = self.uses_of(rows) if instance is not None else {}
        options["context"] = self.get_serializer_context() | {"uses": uses}
        return super().get_serializer(instance, **options)

    def answer(self, row: object, status: int = 200) -> Response:
        return Response(self.get_serializer(row).data, status=status)

    def require_finance(self) -> None:
        if not caller(self.request).keeps_books:
            raise forbidden("This is for finance staff and operators.")


@summaries(list="List prices, with their history", retrieve="Read a price")
class Prices(Readable):
    queryset = Price.objects.select_related("gpu_model", "site", "organisation")
    serializer_class = PriceFields

    @extend_schema(
        summary="Set a price or a discount",
        request=PriceInput,
        responses={200: PriceFields, 201: PriceFields},
    )
    def create(self, request: Request) -> Response:
        self.require_finance()
        price, is_new = price_publish(actor=caller(request), **validated(PriceInput, request.data))
        return self.answer(price, 201 if is_new else 200)

    @extend_schema(summary="Preview what a price would correct", request=PriceInput, responses=PreviewOutput)
    @action(["POST"], detail=False)
    def preview(self, request: Request) -> Response:
        return preview_of(lambda: self.create(request))

    @extend_schema(summary="Withdraw a price that is not yet in force")
    def destroy(self, request: Request, pk: str) -> Response:
        price = self.get_object()
        self.require_finance()
        price_withdraw(actor=caller(request), price=price)
        return Response(status=204)


@summaries(list="List commitments", retrieve="Read a commitment")
class Commitments(Readable):
    queryset = Commitment.objects.select_related(*OWNED, "site", "gpu_model")
    serializer_class = CommitmentFields
    uses_of = staticmethod(commitment_uses)

    @extend_schema(summary="Request or sell a commitment", request=CommitmentInput)
    def create(self, request: Request) -> Response:
        user, values = caller(request), validated(CommitmentInput, request.data)
        values["project"] = project_at(user, values["project"] or "")
        create = commitment_sell if "rate" in values else commitment_request
        return self.answer(create(user=user, **values), 201)

    @extend_schema(summary="Approve a requested commitment", request=ApprovalInput)
    @action(["POST"], detail=True)
    def approve(self, request: Request, pk: str) -> Response:
        commitment, values = self.get_object(), validated(ApprovalInput, request.data)
        return self.answer(commitment_approve(user=caller(request), commitment=commitment, **values))

    @extend_schema(summary="Reject a requested commitment", request=RejectionInput)
    @action(["POST"], detail=True)
    def reject(self, request: Request, pk: str) -> Response:
        commitment, values = self.get_object(), validated(RejectionInput, request.data)
        return self.answer(commitment_reject(user=caller(request), commitment=commitment, **values))

    @extend_schema(summary="Withdraw a request for a commitment", request=None)
    @action(["POST"], detail=True)
    def withdraw(self, request: Request, pk: str) -> Response:
        return self.answer(commitment_withdraw(user=caller(request), commitment=self.get_object()))


@summaries(list="List hour bundles", retrieve="Read an hour bundle")
class Bundles(Readable):
    queryset = Bundle.objects.select_related(*OWNED, "gpu_model")
    serializer_class = BundleFields
    uses_of = staticmethod(bundle_uses)

    @extend_schema(summary="Sell an hour bundle, which is billed at once")
    def create(self, request: Request) -> Response:
        self.require_finance()
        values = validated(BundleFields, request.data)
        bundle = Bundle(**values | {"owner": owner_named(caller(request), values["owner"])})
        bundle_save(actor=caller(request), bundle=bundle)
        return self.answer(bundle, 201)


@summaries(list="List budgets", retrieve="Read a budget")
class Budgets(Readable):
    queryset = Budget.objects.select_related(*OWNED).prefetch_related("top_ups")
    serializer_class = BudgetFields
    uses_of = staticmethod(budget_figures)

    @extend_schema(summary="Set a budget")
    def create(self, request: Request) -> Response:
        values = validated(BudgetFields, request.data)
        budget = Budget(**values | {"owner": owner_named(caller(request), values["owner"])})
        budget_save(actor=caller(request), budget=budget)
        return self.answer(budget, 201)

    @extend_schema(summary="Change a budget", request=BudgetChange)
    def partial_update(self, request: Request, pk: str) -> Response:
        budget = self.get_object()
        for name, value in validated(BudgetChange, request.data, partial=True).items():
            setattr(budget, name, value)
        budget_save(actor=caller(request), budget=budget)
        return self.answer(budget)

    @extend_schema(summary="Delete a budget")
    def destroy(self, request: Request, pk: str) -> Response:
        budget_delete(actor=caller(request), budget=self.get_object())
        return Response(status=204)

    @extend_schema(summary="Top up a budget for a term", request=TopUpFields, responses={201: BudgetFields})
    @action(["POST"], detail=True, url_path="top-ups")
    def top_ups(self, request: Request, pk: str) -> Response:
        top_up = TopUp(budget=self.get_object(), **validated(TopUpFields, request.data))
        top_up_save(actor=caller(request), top_up=top_up)
        return self.answer(self.get_object(), 201)

    @extend_schema(
        summary="Take a top-up back",
        parameters=[OpenApiParameter("top_up", int, OpenApiParameter.PATH)],
        responses={204: None},
    )
    @action(["DELETE"], detail=True, url_path="top-ups/(?P<top_up>[0-9]{1,18})")
    def top_up(self, request: Request, pk: str, top_up: str) -> Response:
        top_up_delete(actor=caller(request), top_up=get_object_or_404(self.get_object().top_ups, pk=top_up))
        return Response(status=204)
