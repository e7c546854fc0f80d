from django.urls import path, re_path
from rest_framework.routers import SimpleRouter

from portal.api import catalogue, orders, project_items, tenancy
from portal.api.problems import unknown_route
from portal.api.schema import schema

router = SimpleRouter(use_regex_path=False)
router.register("orders", orders.Orders, basename="api-order")
router.register("services", catalogue.Services, basename="api-service")
router.register("secrets", project_items.Secrets, basename="api-secret")
router.register("templates", project_items.Templates, basename="api-template")

urlpatterns = [
    *router.urls,
    path("sweeps/", orders.Sweeps.as_view(), name="api-sweeps"),
    path("sites/", catalogue.Sites.as_view(), name="api-sites"),
    path("gpu-models/", catalogue.GpuModels.as_view(), name="api-gpu-models"),
    path("pools/", catalogue.Pools.as_view(), name="api-pools"),
    path("availability/", catalogue.Availability.as_view(), name="api-availability"),
    path("me/", tenancy.Me.as_view(), name="api-me"),
    path("quotas/", tenancy.Quotas.as_view(), name="api-quotas"),
    path("shares/", tenancy.Shares.as_view(), name="api-shares"),
    path("schema/", schema, name="api-schema"),
    re_path("", unknown_route),
]
