"""REST routes for the caller's roles, quotas and fair share."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.models import User
from billing.models import BillingSettings
from portal.web.api.access import caller
from portal.web.api.fields import ThousandthsField
from portal.web.api.paging import OnePage
from portal.web.api.quick import QuickSerializer
from scheduling.limits.quotas import own_quota_uses
from scheduling.models import Quota
from scheduling.quotes.shares import shares_for


class RoleSerializer(serializers.Serializer[Any]):
    organisation = serializers.CharField()
    project = serializers.CharField(allow_null=True, help_text="Null is all of the organisation's.")
    role = serializers.CharField()


class MeSerializer(serializers.ModelSerializer[User]):
    memberships = serializers.SerializerMethodField()
    currency = serializers.SerializerMethodField(help_text="Of every amount in the API.")

    class Meta:
        model = User
        fields = [
            "username",
            "email",
            "is_operator",
            "is_finance",
            "is_support",
            "time_zone",
            "currency",
            "memberships",
        ]

    @extend_schema_field(RoleSerializer(many=True))
    def get_memberships(self, user: User) -> Any:
        return RoleSerializer(
            user.memberships.select_related("organisation", "project__organisation"), many=True
        ).data

    def get_currency(self, user: User) -> str:
        return BillingSettings.current().currency


class Me(APIView):
    @extend_schema(tags=["account"], summary="Whose token this is, and their roles", responses=MeSerializer)
    def get(self, request: Request) -> Response:
        return Response(MeSerializer(caller(request)).data)


class QuotaSerializer(serializers.Serializer[Any]):
    organisation = serializers.CharField(source="quota.organisation")
    project = serializers.CharField(source="quota.project", allow_null=True)
    gpu_model = serializers.CharField(source="quota.gpu_model", allow_null=True)
    per_user = serializers.BooleanField(
        source="quota.per_user",
        help_text="It limits each person. Without a `user`, the list shows your own use.",
    )
    user = serializers.CharField(source="quota.user", allow_null=True, help_text="Whose exception it is.")
    gpus = ThousandthsField(
        source="limit", allow_null=True, help_text="The quota in force. Null does not limit."
    )
    gpus_used = ThousandthsField(source="used", help_text="By work outside commitments and reservations.")
    gpus_set_aside = ThousandthsField(source="set_aside", help_text="For commitments and reservations, now.")
    cpus = serializers.IntegerField(
        source="quota.cpus", allow_null=True, help_text="Of orders without a GPU."
    )
    storage_gib = serializers.IntegerField(source="quota.storage_gib", allow_null=True)
    networks = serializers.IntegerField(source="quota.networks", allow_null=True)


class Quotas(GenericAPIView[Quota]):
    ordering = "pk"

    @extend_schema(
        tags=["projects"], summary="Your quotas and their use", responses=QuotaSerializer(many=True)
    )
    def get(self, request: Request) -> Response:
        quotas = Quota.objects.for_user(caller(request)).limiting()
        page = self.paginate_queryset(
            quotas.select_related("organisation", "project__organisation", "gpu_model", "user")
        )
        uses = own_quota_uses(page or (), caller(request).pk)
        return self.get_paginated_response(QuotaSerializer(uses, many=True).data)


class ShareSerializer(QuickSerializer):
    organisation = serializers.CharField()
    project = serializers.CharField(allow_null=True, help_text="Null in the organisation's own row.")
    weight = serializers.FloatField(source="share.weight")
    entitled = serializers.FloatField(
        source="share.entitled", help_text="Its part of the estate, from 0 to 1."
    )
    holding = serializers.FloatField(
        source="share.holding", help_text="The dominant share that it holds now."
    )
    dominant = serializers.CharField(source="share.dominant", help_text="The resource of that share.")
    past = serializers.FloatField(source="share.past", help_text="The decayed mean of its dominant share.")
    usage = serializers.FloatField(source="share.usage", help_text="Past and present together.")
    factor = serializers.FloatField(
        source="share.factor", help_text="Higher raises its rank; 0.5 is its share."
    )


class Shares(GenericAPIView[Any]):
    pagination_class = OnePage

    @extend_schema(
        tags=["projects"], summary="Your rows of the share table", responses=ShareSerializer(many=True)
    )
    def get(self, request: Request) -> Response:
        return self.get_paginated_response(ShareSerializer(shares_for(caller(request)), many=True).data)
