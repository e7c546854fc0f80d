"""REST routes that list, post, preview and reverse one-off charges."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from billing.credits import MAX_CHARGE_KEY_LENGTH, MAX_REASON_LENGTH, charge_post, postings_for
from billing.models import Charge, LedgerLine
from portal.finance.access import owner_named
from portal.finance.api.books import CreditOutput, CreditReversal, PostingOutput
from portal.web.api.access import IsFinance, caller
from portal.web.api.base import TENANT_HELP, summaries
from portal.web.api.fields import MoneyField, StrictSerializer, validated
from portal.web.api.previews import PreviewOutput, preview_of


class ChargeOutput(CreditOutput):
    cause = None  # type: ignore[assignment]


class ChargeInput(StrictSerializer):
    key = serializers.CharField(
        max_length=MAX_CHARGE_KEY_LENGTH, help_text="A request that repeats it posts nothing."
    )
    owner = serializers.CharField(help_text=TENANT_HELP)
    amount = MoneyField()
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH, help_text="The statement shows it.")


def _charge(request: Request) -> tuple[LedgerLine, bool]:
    user, values = caller(request), validated(ChargeInput, request.data)
    return charge_post(actor=user, **values | {"owner": owner_named(user, values["owner"])})


@summaries("money", get="List one-off charges")
class Charges(generics.ListAPIView[LedgerLine]):
    permission_classes = [IsFinance]
    queryset = LedgerLine.objects.none()
    serializer_class = ChargeOutput

    def get_queryset(self) -> QuerySet[LedgerLine]:
        return postings_for(caller(self.request), Charge.ONE_OFF)

    @extend_schema(
        summary="Post a one-off charge",
        request=ChargeInput,
        responses={200: PostingOutput, 201: PostingOutput},
    )
    def post(self, request: Request) -> Response:
        line, is_new = _charge(request)
        return Response(PostingOutput(line).data, status=201 if is_new else 200)


@summaries("money")
class ChargePreview(APIView):
    permission_classes = [IsFinance]

    @extend_schema(summary="Preview a one-off charge", request=ChargeInput, responses=PreviewOutput)
    def post(self, request: Request) -> Response:
        return preview_of(lambda: _charge(request))


@summaries("money", post="Reverse a one-off charge")
class ChargeReversal(CreditReversal):
    charge = Charge.ONE_OFF
