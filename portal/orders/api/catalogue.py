"""REST routes for services, sites, GPU models, pools and availability."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from accounts.models import Project
from catalogue.models import GpuModel, Service, Site
from portal.web.api.access import caller
from portal.web.api.fields import MoneyField, texts, validated
from portal.web.api.paging import OnePage
from scheduling.models import Pool
from scheduling.orders.eligibility import offers
from scheduling.orders.kinds import KINDS
from scheduling.reservations.availability import availability_for


class ServiceSerializer(serializers.ModelSerializer[Service]):
    gpu_models = texts(source="gpu_models.all", help_text="Empty allows all.")
    gpus = serializers.ListField(child=serializers.FloatField(), help_text="Per replica. Empty allows all.")
    mig_profiles = texts()
    allowed_images = texts()
    command = texts(help_text="Runs when an order gives neither `command` nor `args`.")
    cpus_per_gpu = serializers.FloatField()
    memory_gib_per_gpu = serializers.FloatField()
    default_time_limit_s = serializers.IntegerField(source="usual_s", allow_null=True)
    max_time_limit_s = serializers.IntegerField(source="longest_s", allow_null=True)
    order_fields = serializers.SerializerMethodField(help_text="The fields that its orders take.")

    class Meta:
        model = Service
        exclude = ["id", "organisations", "required_tags", "is_active"]

    def get_order_fields(self, service: Service) -> list[str]:
        return list(KINDS[service.kind].fields)


class OfferQuery(serializers.Serializer[Any]):
    project = serializers.CharField(help_text="As organisation/project.")
    image = serializers.CharField(default="", max_length=500, help_text="If it is not the service's.")
    gpu_vendor = serializers.CharField(default="", max_length=30, help_text="As in an order.")


class OfferSerializer(serializers.Serializer[Any]):
    site = serializers.CharField()
    gpu_model = serializers.CharField(allow_null=True)
    plan = serializers.CharField()
    price = MoneyField(allow_null=True, help_text="For a GPU-hour.")


@extend_schema(tags=["catalogue"])
@extend_schema_view(
    list=extend_schema(summary="The services approved for your organisations"),
    retrieve=extend_schema(summary="Read a service"),
)
class Services(ReadOnlyModelViewSet[Service]):
    queryset = Service.objects.none()
    serializer_class = ServiceSerializer
    lookup_field = ordering = "slug"
    lookup_value_converter = "slug"

    def get_queryset(self) -> QuerySet[Service]:
        return Service.objects.for_user(caller(self.request)).prefetch_related("gpu_models")

    @extend_schema(
        summary="Where a project may order it, and at what price",
        parameters=[OfferQuery],
        responses=OfferSerializer(many=True),
    )
    @action(["get"], detail=True, pagination_class=OnePage)
    def offers(self, request: Request, slug: str) -> Response:
        service, asked = self.get_object(), validated(OfferQuery, request.query_params)
        projects = Project.objects.for_user(caller(request)).filter(organisation__services=service)
        project = get_object_or_404(projects.at_path(asked["project"]))
        found = offers(project=project, service=service, image=asked["image"], gpu_vendor=asked["gpu_vendor"])
        return self.get_paginated_response(OfferSerializer(found, many=True).data)


class SiteSerializer(serializers.ModelSerializer[Site]):
    residency = texts()

    class Meta:
        model = Site
        fields = ["slug", "name", "country", "residency"]


@extend_schema(tags=["catalogue"], summary="Sites and their residency zones")
class Sites(ListAPIView[Site]):
    queryset = Site.objects.all()
    serializer_class = SiteSerializer
    ordering = "slug"


class GpuModelSerializer(serializers.ModelSerializer[GpuModel]):
    mig_profiles = texts(source="profiles", help_text="What it can be cut into. A pool may offer fewer.")

    class Meta:
        model = GpuModel
        fields = ["name", "vendor", "memory_gib", "mig_profiles"]


@extend_schema(tags=["catalogue"], summary="GPU models, with their vendor and memory")
class GpuModels(ListAPIView[GpuModel]):
    queryset = GpuModel.objects.all()
    serializer_class = GpuModelSerializer
    ordering = "name"


class PoolSerializer(serializers.ModelSerializer[Pool]):
    site = serializers.CharField()
    dedicated_to = serializers.CharField(allow_null=True)
    workloads = texts()
    tags = texts()
    mounts = serializers.SerializerMethodField(help_text="By name: read-only or per-project.")

    class Meta:
        model = Pool
        fields = [
            "slug",
            "site",
            "backend",
            "lifecycle",
            "workloads",
            "tags",
            "dedicated_to",
            "mig",
            "time_slicing",
            "mounts",
        ]

    def get_mounts(self, pool: Pool) -> dict[str, str]:
        return {name: mount["access"] for name, mount in pool.mounts.items()}


@extend_schema(tags=["catalogue"], summary="The shared pools, and those dedicated to you")
class Pools(ListAPIView[Pool]):
    queryset = Pool.objects.none()
    serializer_class = PoolSerializer
    ordering = "slug"

    def get_queryset(self) -> QuerySet[Pool]:
        return Pool.objects.for_user(caller(self.request)).in_use().select_related("site", "dedicated_to")


class AvailabilitySerializer(serializers.Serializer[Any]):
    site = serializers.CharField()
    gpu_model = serializers.CharField()
    gpus = serializers.IntegerField()
    free = serializers.IntegerField(help_text="Whole, healthy and idle, and neither held nor committed.")
    simulated = serializers.BooleanField()


class Availability(GenericAPIView[Any]):
    pagination_class = OnePage

    @extend_schema(
        tags=["catalogue"], summary="What is free now", responses=AvailabilitySerializer(many=True)
    )
    def get(self, request: Request) -> Response:
        return self.get_paginated_response(
            AvailabilitySerializer(availability_for(caller(request)), many=True).data
        )
