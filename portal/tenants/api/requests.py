"""REST routes for quota requests."""

import django_filters as filters
from django.db.models import Q, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from common.errors import Refusal
from portal.tenants.api.projects import gpu_model_named
from portal.tenants.selectors import requests_for
from portal.web.api.base import TENANT_HELP, Listed, summaries
from portal.web.api.fields import StrictSerializer, ZonedTimeField, validated
from scheduling.limits.quota_requests import request_create, request_decline, request_grant, request_withdraw
from scheduling.limits.quota_splits import MAX_QUOTA
from scheduling.models import Quota, QuotaRequest


class QuotaRequestSerializer(serializers.ModelSerializer[QuotaRequest]):
    organisation = serializers.CharField(source="quota.organisation")
    project = serializers.CharField(allow_null=True)
    gpu_model = serializers.CharField(source="quota.gpu_model", allow_null=True)
    user = serializers.CharField(
        source="quota.user", allow_null=True, help_text="Whose per-user quota it is for."
    )
    amount = serializers.SerializerMethodField(help_text="The whole new quota that was asked for.")
    granted = serializers.SerializerMethodField()
    created_by = serializers.CharField(allow_null=True)

    class Meta:
        model = QuotaRequest
        exclude = ["quota", "asked", "previous"]

    def get_amount(self, request: QuotaRequest) -> float | None:
        return request.shown(request.asked)

    def get_granted(self, request: QuotaRequest) -> float | None:
        return request.shown(request.granted)


class QuotaRequestInput(StrictSerializer):
    tenant = serializers.CharField(help_text=f"Whose quota. {TENANT_HELP}")
    gpu_model = serializers.CharField(required=False, allow_null=True, help_text="Of a quota on one model.")
    per_user = serializers.BooleanField(default=False, help_text="It is for your own per-user quota there.")
    resource = serializers.ChoiceField(QuotaRequest.Resource.values, default="gpus")
    amount = serializers.FloatField(min_value=0, max_value=MAX_QUOTA, help_text="The whole new quota.")
    reason = serializers.CharField(max_length=1000)
    until = ZonedTimeField(required=False, allow_null=True, help_text="Null is for good.")


class QuotaDeclineInput(StrictSerializer):
    note = serializers.CharField(max_length=500, required=False, allow_blank=True)


class QuotaGrantInput(QuotaDeclineInput):
    amount = serializers.FloatField(
        min_value=0, max_value=MAX_QUOTA, required=False, help_text="Else as asked."
    )
    until = ZonedTimeField(required=False, allow_null=True, help_text="Else as asked. Null is for good.")


class RequestFilter(filters.FilterSet):
    state = filters.ChoiceFilter(choices=QuotaRequest.State.choices)


@summaries("projects", list="Requests for more quota", retrieve="One request")
class QuotaRequests(mixins.RetrieveModelMixin, Listed):
    queryset = QuotaRequest.objects.none()
    serializer_class = QuotaRequestSerializer
    filterset_class = RequestFilter

    def get_queryset(self) -> QuerySet[QuotaRequest]:
        return requests_for(self.user)

    @extend_schema(summary="Ask for more", request=QuotaRequestInput, responses={201: QuotaRequestSerializer})
    def create(self, request: Request) -> Response:
        body = validated(QuotaRequestInput, request.data)
        organisation, _, project = body.pop("tenant").partition("/")
        quota = Quota.objects.for_user(self.user).filter(
            Q(user=None) | Q(user=self.user),
            per_user=body.pop("per_user"),
            organisation__slug=organisation,
            project__slug=project or None,
            gpu_model=gpu_model_named(body.pop("gpu_model", None)),
        )
        if not quota:
            raise Refusal("not_found", "There is no such quota. `quotas/` lists yours.", status=404)
        return self.answer(request_create(user=self.user, quota=quota[0], **body), 201)

    @extend_schema(summary="Grant it, for good or until a date", request=QuotaGrantInput)
    @action(["post"], detail=True)
    def grant(self, request: Request, pk: int) -> Response:
        asked = self.get_object()
        body = {"until": asked.until} | validated(QuotaGrantInput, request.data)
        return self.answer(request_grant(actor=self.user, request=asked, **body))

    @extend_schema(summary="Decline it", request=QuotaDeclineInput)
    @action(["post"], detail=True)
    def decline(self, request: Request, pk: int) -> Response:
        asked, body = self.get_object(), validated(QuotaDeclineInput, request.data)
        return self.answer(request_decline(actor=self.user, request=asked, **body))

    @extend_schema(summary="Withdraw it", request=None)
    @action(["post"], detail=True)
    def withdraw(self, request: Request, pk: int) -> Response:
        return self.answer(request_withdraw(actor=self.user, request=self.get_object()))
