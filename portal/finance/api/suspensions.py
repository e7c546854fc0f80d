"""The REST route that suspends an organisation, and lifts that."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.models import Organisation
from portal.web.api.access import caller
from portal.web.api.base import summaries
from portal.web.api.fields import StrictSerializer, validated
from scheduling.reservations.suspending import suspension_set


class SuspensionFields(StrictSerializer):
    is_suspended = serializers.BooleanField(read_only=True)
    reason = serializers.CharField(
        source="suspension_reason", max_length=300, help_text="Its members see it."
    )


def _organisation(request: Request, slug: str) -> Organisation:
    return get_object_or_404(Organisation.objects.for_user(caller(request)), slug=slug)


@summaries("money")
class Suspension(APIView):
    @extend_schema(summary="Read whether an organisation is suspended", responses=SuspensionFields)
    def get(self, request: Request, slug: str) -> Response:
        return Response(SuspensionFields(_organisation(request, slug)).data)

    @extend_schema(summary="Suspend an organisation", request=SuspensionFields, responses=SuspensionFields)
    def post(self, request: Request, slug: str) -> Response:
        organisation, values = _organisation(request, slug), validated(SuspensionFields, request.data)
        organisation = suspension_set(
            actor=caller(request),
            organisation=organisation,
            suspended=True,
            reason=values["suspension_reason"],
        )
        return Response(SuspensionFields(organisation).data)

    @extend_schema(summary="Lift a suspension", responses={204: None})
    def delete(self, request: Request, slug: str) -> Response:
        suspension_set(actor=caller(request), organisation=_organisation(request, slug), suspended=False)
        return Response(status=204)
