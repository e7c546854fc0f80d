"""The small queries that every order, quote and cycle makes of the estate, compiled once."""

from collections.abc import Collection
from typing import Any

from django.db.models import Count, QuerySet, Sum, Value

from accounts.models.tenants import covering_lineage
from catalogue.models import GpuModel, Service
from common.compiled import compiled
from scheduling.models import EstateChange, Pool, Quota

QUOTA_COLUMNS = (
    *("organisation", "gpus", "elastic_gpus", "project__slug"),
    *("project", "gpu_model__name", "per_user", "user"),
)


@compiled
def pools_in_use() -> QuerySet[Pool]:
    return Pool.objects.in_use().select_related("site").defer("kubeconfig")


@compiled
def gpu_models() -> QuerySet[GpuModel]:
    return GpuModel.objects.all()


@compiled
def services_and_models() -> QuerySet[Any, tuple[int, str]]:
    return Service.gpu_models.through.objects.values_list("service", "gpumodel__name")


@compiled
def estate_stamp() -> QuerySet[EstateChange, Any]:
    """One row, with the number of changes and the sum of their tokens."""
    whole = EstateChange.objects.order_by().annotate(whole=Value(1)).values("whole")
    return whole.annotate(count=Count("pk"), sum=Sum("token", default=0)).values_list("count", "sum")


@compiled
def all_quotas() -> QuerySet[Quota, Any]:
    return Quota.objects.values_list(*QUOTA_COLUMNS)


@compiled
def quotas_covering(organisation: int, lineage: Collection[int]) -> QuerySet[Quota, Any]:
    return Quota.objects.filter(covering_lineage(organisation, lineage)).values_list(*QUOTA_COLUMNS)
