"""REST routes for the report, its CSV, and saved reports."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from billing.exports import DIALECTS
from common.errors import invalid
from portal.reports.asking import download, question_asked
from portal.web.api.access import caller
from portal.web.api.base import Listed, summaries
from portal.web.api.fields import MoneyField, StrictSerializer, texts, validated
from scheduling.models import SavedReport
from scheduling.reports.figures import MEASURES
from scheduling.reports.groupings import NAMES, TAG
from scheduling.reports.periods import NAMED
from scheduling.reports.questions import (
    DEFAULT_BY,
    DEFAULT_PERIOD,
    DEFAULT_SORT,
    MAX_CONDITIONS,
    MAX_GROUPINGS,
    Question,
)
from scheduling.reports.report import Report
from scheduling.reports.saved import question_saved, report_delete, report_save, reports_of
from scheduling.reports.table import COLUMNS, cells_of, money_cell

TAGS = ["money"]
BY_HELP = f"Up to {MAX_GROUPINGS} of {', '.join(NAMES)} and {TAG}KEY, with commas between them."
PERIOD_HELP = f"A month as YYYY-MM, days as YYYY-MM-DD..YYYY-MM-DD, or one of {', '.join(NAMED)}."
FROM_HELP = (
    "In place of period: the first day, as 2027-03-01, in the billing zone. An ISO 8601 time stands for its"
    " whole day. By default, the first of the last day's month."
)
TO_HELP = (
    "A date is the last day, and is included: 2027-03-31 ends March. An ISO 8601 time is excluded:"
    " 2027-04-01T00:00 ends March too. Any time but the billing zone's midnight takes in its whole day."
    " By default, today."
)
OWNER_HELP = "An organisation, or a project as research/vision, with all that is below it."
WHERE_HELP = "A grouping and one of its keys, as user=ann or tag:grant=g-17. Rows must meet them all."
QUESTION = [
    OpenApiParameter("by", str, default=DEFAULT_BY, description=BY_HELP),
    OpenApiParameter("period", str, default=DEFAULT_PERIOD, description=PERIOD_HELP),
    OpenApiParameter("from", str, description=FROM_HELP),
    OpenApiParameter("to", str, description=TO_HELP),
    OpenApiParameter("owner", str, description=OWNER_HELP),
    OpenApiParameter("where", str, many=True, explode=True, description=WHERE_HELP),
    OpenApiParameter(
        "sort", str, enum=list(MEASURES), default=DEFAULT_SORT, description="The largest comes first."
    ),
]


def _figure_fields() -> dict[str, Any]:
    kinds: dict[object, Any] = {money_cell: MoneyField, None: serializers.IntegerField}
    return {
        name: kinds.get(write, serializers.CharField)(allow_null=may_be_missing, help_text=meaning)
        for name, (write, meaning, may_be_missing) in COLUMNS.items()
    }


# These only describe the answer: a serializer would take a second over 20,000 rows.
GROUP = {
    "name": serializers.CharField(help_text="Empty for what has none, such as the user of a commitment."),
    "keys": serializers.DictField(
        child=serializers.CharField(), help_text="By grouping, as `where` takes them."
    ),
    **_figure_fields(),
}
COSTS = inline_serializer(
    "CostsOutput",
    {
        "period": serializers.CharField(),
        "from": serializers.DateField(help_text="The first day that was counted."),
        "to": serializers.DateField(help_text="The last day that was counted."),
        "currency": serializers.CharField(),
        "total": MoneyField(help_text="For whole months, the sum of their statements."),
        "totals": inline_serializer("CostFiguresOutput", _figure_fields()),
        "results": inline_serializer("CostGroupOutput", GROUP, many=True),
        "next": serializers.URLField(allow_null=True),
    },
)


class SavedReportInput(StrictSerializer):
    slug = serializers.CharField(help_text="Its name, such as idle-gpus.")
    by = serializers.CharField(required=False, help_text=BY_HELP)
    period = serializers.CharField(required=False, help_text=PERIOD_HELP)
    owner = serializers.CharField(required=False, allow_blank=True, help_text=OWNER_HELP)
    where = texts(required=False, max_length=MAX_CONDITIONS, help_text=WHERE_HELP)
    sort = serializers.CharField(required=False, help_text=f"One of {', '.join(MEASURES)}.")
    mail = serializers.ChoiceField(SavedReport.Mail.values, required=False)


class SavedReportOutput(serializers.ModelSerializer[SavedReport]):
    where = texts()
    mail = serializers.CharField(help_text="never, weekly or monthly.")
    url = serializers.SerializerMethodField(help_text="The route that gives its figures.")

    class Meta:
        model = SavedReport
        fields = ["id", "slug", "by", "period", "owner", "where", "sort", "mail", "url"]

    def get_url(self, report: SavedReport) -> str:
        address = f"/api/v1/costs/?{question_saved(report).query(report.period)}"
        return self.context["request"].build_absolute_uri(address)


def _question(request: Request) -> Question:
    query = request.query_params
    if "period" in query and query.keys() & {"from", "to"}:
        raise invalid("period", "Give either period, or from and to.")
    return question_asked(query)


class Costs(APIView):
    @extend_schema(
        summary="Report cost, use and waste over any days", tags=TAGS, parameters=QUESTION, responses=COSTS
    )
    def get(self, request: Request) -> Response:
        question = _question(request)
        report = Report(caller(request), question, to_the_minute=True)
        totals = cells_of(report.total)
        results = [
            {
                "name": group.name,
                "keys": dict(zip(question.by, group.keys, strict=True)),
                **cells_of(group.figures),
            }
            for group in report.groups
        ]
        dates = {"period": question.period.label, "from": question.period.first, "to": question.period.last}
        sums = {"currency": report.terms.currency, "total": totals["amount"], "totals": totals}
        return Response(dates | sums | {"results": results, "next": None})


class CostsFile(APIView):
    @extend_schema(
        summary="Download a report as CSV",
        tags=TAGS,
        parameters=[*QUESTION, OpenApiParameter("dialect", str, enum=list(DIALECTS))],
        responses={(200, "text/csv"): OpenApiTypes.STR},
    )
    def get(self, request: Request) -> HttpResponse:
        return download(caller(request), _question(request), request.query_params.get("dialect"))


@summaries("money", list="List your saved reports", retrieve="Read a saved report")
class SavedReports(mixins.RetrieveModelMixin, Listed):
    queryset = SavedReport.objects.none()
    serializer_class = SavedReportOutput

    def get_queryset(self) -> QuerySet[SavedReport]:
        return reports_of(self.user)

    @extend_schema(summary="Save a report", request=SavedReportInput, responses={201: SavedReportOutput})
    def create(self, request: Request) -> Response:
        report = SavedReport(user=self.user, **validated(SavedReportInput, request.data))
        report_save(actor=self.user, report=report)
        return self.answer(report, 201)

    @extend_schema(summary="Change a saved report", request=SavedReportInput, responses=SavedReportOutput)
    def partial_update(self, request: Request, pk: int) -> Response:
        report = self.get_object()
        for name, value in validated(SavedReportInput, request.data, partial=True).items():
            setattr(report, name, value)
        report_save(actor=self.user, report=report)
        return self.answer(report)

    @extend_schema(summary="Delete a saved report", responses={204: None})
    def destroy(self, request: Request, pk: int) -> Response:
        report_delete(actor=self.user, report=self.get_object())
        return Response(status=204)
