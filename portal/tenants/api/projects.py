"""REST routes for organisations, projects, and each project's part of the quota."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.models import Organisation, Project, Tenant
from accounts.models.tenants import ARCHIVED_HELP, ENDING
from accounts.projects import MAX_WEIGHT, parent_named, project_create
from catalogue.models import GpuModel
from catalogue.products import gpu_model_called
from common.errors import invalid
from common.units import to_thousandths
from portal.tenants.api.tenancy import QuotaSerializer
from portal.web.api.access import caller
from portal.web.api.base import Scoped, project_at
from portal.web.api.fields import StrictSerializer, ZonedTimeField, texts, validated
from portal.web.api.previews import PreviewOutput, preview_of
from scheduling.limits.quota_splits import MAX_QUOTA, quota_split
from scheduling.limits.quotas import quota_uses
from scheduling.reservations.project_changes import project_change


class OrganisationSerializer(serializers.ModelSerializer[Organisation]):
    residency = texts()
    required_tags = texts()

    class Meta:
        model = Organisation
        fields = ["slug", "name", "residency", "required_tags", "is_suspended"]


@extend_schema(tags=["projects"], summary="Your organisations")
class Organisations(Scoped, ListAPIView[Organisation]):
    queryset = Organisation.objects.all()
    serializer_class = OrganisationSerializer
    ordering = "pk"


class ProjectChange(StrictSerializer):
    name = serializers.CharField(max_length=200, required=False, allow_blank=True)
    cost_centre = serializers.CharField(max_length=100, required=False, allow_blank=True)
    share_weight = serializers.IntegerField(min_value=0, max_value=MAX_WEIGHT, required=False)
    is_active = serializers.BooleanField(required=False, help_text=ARCHIVED_HELP)
    parent = serializers.CharField(  # type: ignore[assignment]
        max_length=127,
        required=False,
        allow_null=True,
        help_text="As `vision` or `research/vision`. Null is none.",
    )
    ends_at = ZonedTimeField(required=False, allow_null=True, help_text=ENDING)


class ProjectInput(ProjectChange):
    organisation = serializers.CharField()
    slug = serializers.CharField(max_length=63)


class ProjectSerializer(serializers.ModelSerializer[Project]):
    organisation = serializers.CharField()
    parent = serializers.CharField(allow_null=True, help_text="Its path.")  # type: ignore[assignment]
    required_tags = texts()

    class Meta:
        model = Project
        fields = [
            "path",
            "organisation",
            "slug",
            "name",
            "cost_centre",
            "required_tags",
            "share_weight",
            "is_active",
            "parent",
            "ends_at",
        ]


@extend_schema(tags=["projects"], summary="Your projects")
class Projects(Scoped, ListAPIView[Project]):
    queryset = Project.objects.select_related("organisation", "parent__organisation")
    serializer_class = ProjectSerializer
    ordering = "pk"

    @extend_schema(summary="Make a project", request=ProjectInput, responses={201: ProjectSerializer})
    def post(self, request: Request) -> Response:
        user, body = caller(request), validated(ProjectInput, request.data)
        body["organisation"] = get_object_or_404(
            Organisation.objects.for_user(user), slug=body["organisation"]
        )
        body["parent"] = parent_named(user, body["organisation"], body.get("parent"))
        return Response(ProjectSerializer(project_create(actor=user, **body)).data, 201)


def _change(request: Request, path: str) -> Project:
    user = caller(request)
    project, body = project_at(user, path), validated(ProjectChange, request.data)
    if "parent" in body:
        body["parent"] = parent_named(user, project.organisation, body["parent"])
    return project_change(actor=user, project=project, **body)


@extend_schema(tags=["projects"], responses=ProjectSerializer)
class ProjectDetail(APIView):
    @extend_schema(summary="One project")
    def get(self, request: Request, organisation: str, slug: str) -> Response:
        return Response(ProjectSerializer(project_at(caller(request), f"{organisation}/{slug}")).data)

    @extend_schema(summary="Change, move or archive a project", request=ProjectChange)
    def patch(self, request: Request, organisation: str, slug: str) -> Response:
        return Response(ProjectSerializer(_change(request, f"{organisation}/{slug}")).data)


class ProjectPreview(APIView):
    @extend_schema(
        tags=["projects"],
        summary="What moving, ending or archiving a project would do",
        request=ProjectChange,
        responses=PreviewOutput,
    )
    def post(self, request: Request, organisation: str, slug: str) -> Response:
        return preview_of(lambda: _change(request, f"{organisation}/{slug}"))


def _limit() -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=MAX_QUOTA, required=False, allow_null=True)


class ProjectQuotaInput(StrictSerializer):
    gpu_model = serializers.CharField(required=False, allow_null=True, help_text="Null counts all models.")
    per_user = serializers.BooleanField(
        default=False, help_text="It limits each person there, not their sum."
    )
    user = serializers.CharField(
        max_length=150,
        required=False,
        allow_null=True,
        help_text="Whose exception to the per-user quota it is.",
    )
    gpus = serializers.FloatField(min_value=0, max_value=MAX_QUOTA, required=False, allow_null=True)
    cpus = _limit()
    storage_gib = _limit()
    networks = _limit()


def gpu_model_named(name: str | None) -> GpuModel | None:
    model = gpu_model_called(name) if name else None
    if name and model is None:
        raise invalid("gpu_model", "There is no such GPU model. `gpu-models/` lists them.")
    return model


def _split(request: Request, tenant: Tenant) -> Response:
    body = validated(ProjectQuotaInput, request.data)
    if body.get("gpus") is not None:
        body["gpus"] = to_thousandths(body["gpus"])
    body["gpu_model"] = gpu_model_named(body.get("gpu_model"))
    quota = quota_split(actor=caller(request), tenant=tenant, **body)
    return Response(QuotaSerializer(quota_uses([quota])[0]).data)


SPLIT: dict[str, Any] = {
    "tags": ["projects"],
    "description": "A limit that is left out stays as it is, and null removes one.",
    "request": ProjectQuotaInput,
    "responses": QuotaSerializer,
}


class ProjectQuota(APIView):
    @extend_schema(summary="Give a project, or each person in it, a part of the quota", **SPLIT)
    def patch(self, request: Request, organisation: str, slug: str) -> Response:
        return _split(request, project_at(caller(request), f"{organisation}/{slug}"))


class OrganisationQuota(APIView):
    @extend_schema(summary="Set an organisation's per-user quota, or an exception to it", **SPLIT)
    def patch(self, request: Request, organisation: str) -> Response:
        organisations = Organisation.objects.for_user(caller(request))
        return _split(request, get_object_or_404(organisations, slug=organisation))
