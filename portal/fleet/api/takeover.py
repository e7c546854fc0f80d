"""The REST route that shows what a takeover would find, and carries it out."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.web.api.access import IsOperator, caller
from portal.web.api.fields import texts
from scheduling.operations.takeover import differences_survey, take_over


class OrderId(serializers.IntegerField):
    def to_representation(self, value: Any) -> int:
        return int(value.pk)


def _orders(help_text: str) -> serializers.ListField:
    return serializers.ListField(child=OrderId(), help_text=help_text)


class UnknownWorkOutput(serializers.Serializer[Any]):
    name = serializers.CharField()
    removal = serializers.CharField(help_text="The command that removes it.")


class PoolDifferencesOutput(serializers.Serializer[Any]):
    pool = serializers.CharField()
    fault = serializers.CharField(help_text="Why nothing is known of it, or empty.")
    is_anothers = serializers.BooleanField(source="holdings.is_anothers", help_text="Another portal has it.")
    gone = _orders("Orders whose work is no longer there.")
    due = _orders("Orders that are there, and due to stop.")
    unknown = UnknownWorkOutput(source="holdings.unknown", many=True, help_text="It is left alone.")
    unchecked = texts(source="holdings.unchecked")


class DifferencesOutput(serializers.Serializer[Any]):
    standby = serializers.CharField(
        source="installation.standby", help_text="restored, behind or fenced; empty while it is in control."
    )
    known_until = serializers.DateTimeField(source="installation.known_until", allow_null=True)
    can_take_over = serializers.BooleanField()
    pools = PoolDifferencesOutput(many=True)
    waiting = _orders("Queued orders that another portal may have run or cancelled.")


@extend_schema(tags=["fleet"], responses=DifferencesOutput)
class Takeover(APIView):
    permission_classes = [IsOperator]

    @extend_schema(summary="How clusters and hosts differ from this portal's rows")
    def get(self, request: Request) -> Response:
        return Response(DifferencesOutput(differences_survey()).data)

    @extend_schema(
        summary="Take control of clusters and hosts, and fence the portal that had it", request=None
    )
    def post(self, request: Request) -> Response:
        take_over(actor=caller(request))
        return self.get(request)
