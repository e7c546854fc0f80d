"""REST routes for chargeback files, statements, closing, credits and measured usage."""

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from billing.closing import month_close
from billing.credits import MAX_REASON_LENGTH, credit_post, posting_reverse, postings_for
from billing.exports import DIALECTS, FILES
from billing.models import Charge, LedgerLine, Statement
from billing.months import Month
from billing.postings import MAX_KEY_LENGTH, egress_record
from catalogue.models import Measure
from portal.finance.access import FILTERS, download, export_action, owner_named
from portal.web.api.access import IsFinance, caller
from portal.web.api.base import OperatorView, summaries
from portal.web.api.fields import MoneyField, StrictSerializer, ZonedTimeField, validated
from portal.web.api.previews import PreviewOutput, preview_of

MAX_ID = 2**63 - 1
PERIOD = OpenApiParameter("period", str, OpenApiParameter.PATH, description="A month, as YYYY-MM.")


class StatementOutput(serializers.ModelSerializer[Statement]):
    period = serializers.CharField(source="month.label")
    organisation = serializers.CharField(source="organisation.slug")
    total = MoneyField()
    currency = serializers.CharField(source="closing.currency")
    issued_at = serializers.DateTimeField(source="closing.closed_at")

    class Meta:
        model = Statement
        fields = ["number", "period", "organisation", "showback", "total", "currency", "issued_at"]


class PostingOutput(serializers.Serializer[LedgerLine]):
    line = serializers.IntegerField(source="pk")
    period = serializers.CharField(source="month.label")
    amount = MoneyField()


class CreditOutput(PostingOutput):
    owner = serializers.SerializerMethodField()
    reason = serializers.CharField(source="note")
    cause = serializers.IntegerField(source="cause_id", allow_null=True)
    posted_at = serializers.DateTimeField(source="starts_at")
    reversal = serializers.IntegerField(allow_null=True, help_text="The line that reverses it.")

    def get_owner(self, line: LedgerLine) -> str:
        return line.item.project_path or line.item.organisation_slug


class ReversalInput(StrictSerializer):
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH)


class CreditInput(StrictSerializer):
    key = serializers.CharField(
        max_length=MAX_KEY_LENGTH, help_text="A request that repeats it posts nothing."
    )
    owner = serializers.CharField(help_text="An organisation, or a project as research/vision.")
    amount = MoneyField()
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH)
    cause = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_ID,
        help_text="A ledger line. Its credits can be no larger than it.",
    )


class UsageInput(StrictSerializer):
    key = serializers.CharField(
        max_length=MAX_KEY_LENGTH, help_text="A request that repeats it posts nothing."
    )
    order = serializers.IntegerField(min_value=1, max_value=MAX_ID)
    meter = serializers.ChoiceField([Measure.EGRESS.value], default=Measure.EGRESS.value)
    bytes = serializers.IntegerField(min_value=0)
    starts_at = ZonedTimeField()
    ends_at = ZonedTimeField()


def _posted(line: LedgerLine, is_new: bool) -> Response:
    return Response(PostingOutput(line).data, status=201 if is_new else 200)


class Export(APIView):
    @extend_schema(
        summary="Download one of a month's files",
        parameters=[
            PERIOD,
            OpenApiParameter("name", str, OpenApiParameter.PATH, enum=list(FILES)),
            OpenApiParameter("dialect", str, enum=list(DIALECTS)),
            *(OpenApiParameter(name, str) for name in FILTERS),
        ],
        responses={(200, "text/csv"): OpenApiTypes.STR},
    )
    def get(self, request: Request, period: str, name: str) -> StreamingHttpResponse:
        return download(caller(request), period, name, request.GET.dict())


class Close(APIView):
    permission_classes = [IsFinance]

    @extend_schema(
        summary="Close a month, and issue its statements",
        parameters=[PERIOD],
        request=None,
        responses={201: inline_serializer("Closing", {"results": StatementOutput(many=True)})},
    )
    def post(self, request: Request, period: str) -> Response:
        closing = month_close(actor=caller(request), month=Month.parse(period))
        return Response({"results": StatementOutput(closing.statements.all(), many=True).data}, status=201)


@summaries(get="List statements")
class Statements(generics.ListAPIView[Statement]):
    queryset = Statement.objects.none()
    serializer_class = StatementOutput

    def get_queryset(self) -> QuerySet[Statement]:
        user = caller(self.request)
        return Statement.objects.for_user(user, export_action(user)).select_related("closing", "organisation")


def _credit(request: Request) -> tuple[LedgerLine, bool]:
    user, values = caller(request), validated(CreditInput, request.data)
    values["owner"] = owner_named(user, values["owner"])
    if "cause" in values:
        values["cause"] = get_object_or_404(LedgerLine.objects.for_user(user), pk=values["cause"])
    return credit_post(actor=user, **values)


@summaries(get="List credits")
class Credits(generics.ListAPIView[LedgerLine]):
    permission_classes = [IsFinance]
    queryset = LedgerLine.objects.none()
    serializer_class = CreditOutput

    def get_queryset(self) -> QuerySet[LedgerLine]:
        return postings_for(caller(self.request), Charge.CREDIT)

    @extend_schema(
        summary="Post a credit", request=CreditInput, responses={200: PostingOutput, 201: PostingOutput}
    )
    def post(self, request: Request) -> Response:
        return _posted(*_credit(request))


class CreditPreview(APIView):
    permission_classes = [IsFinance]

    @extend_schema(summary="Preview a credit", request=CreditInput, responses=PreviewOutput)
    def post(self, request: Request) -> Response:
        return preview_of(lambda: _credit(request))


class CreditReversal(APIView):
    permission_classes = [IsFinance]
    charge = Charge.CREDIT

    @extend_schema(summary="Reverse a credit", request=ReversalInput, responses={201: PostingOutput})
    def post(self, request: Request, pk: int) -> Response:
        user = caller(request)
        posting = get_object_or_404(postings_for(user, self.charge), pk=pk)
        values = validated(ReversalInput, request.data)
        return _posted(posting_reverse(actor=user, posting=posting, **values), is_new=True)


class Usage(OperatorView):
    @extend_schema(
        summary="Report usage that only a cluster can measure",
        request=UsageInput,
        responses={200: PostingOutput, 201: PostingOutput},
    )
    def post(self, request: Request) -> Response:
        values = validated(UsageInput, request.data)
        return _posted(
            *egress_record(
                key=values["key"],
                order_id=values["order"],
                sent_bytes=values["bytes"],
                starts_at=values["starts_at"],
                ends_at=values["ends_at"],
            )
        )
