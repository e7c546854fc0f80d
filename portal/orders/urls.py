"""The routes of the catalogue, orders and quotes."""

from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from portal.orders.api import catalogue as catalogue_api
from portal.orders.api import orders, project_items, quotes
from portal.orders.api.chains import Chains
from portal.orders.api.named_services import NamedServices, ServiceKeys
from portal.orders.api.results import Results
from portal.orders.api.schedules import Schedules
from portal.orders.pages import (
    catalogue,
    chains,
    detail,
    listing,
    named_services,
    new,
    opening,
    results,
    schedules,
    steering,
    volumes,
)

pages: list[URLPattern | URLResolver] = [
    path("catalogue/", catalogue.catalogue, name="catalogue"),
    path("catalogue/<slug:slug>/", new.new_order, name="order-new"),
    path("catalogue/<slug:slug>/preview/", new.preview, name="order-preview"),
    path("templates/<int:pk>/delete/", new.delete_template, name="template-delete"),
    path("orders/", listing.orders, name="orders"),
    path("orders/bulk/", listing.bulk, name="orders-bulk"),
    path("orders/<int:pk>/", detail.detail, name="order"),
    path("orders/<int:pk>/progress/", detail.progress, name="order-progress"),
    *(
        path(f"orders/<int:pk>/{button}/", detail.press, {"button": button}, name=f"order-{button}")
        for button in detail.BUTTONS
    ),
    path("orders/<int:pk>/results/", results.results, name="order-results"),
    path("orders/<int:pk>/reject/", detail.reject, name="order-reject"),
    path("orders/<int:pk>/kubeconfig/", detail.kubeconfig, name="order-kubeconfig"),
    path("orders/<int:pk>/change/", steering.change, name="order-change"),
    path("orders/<int:pk>/extend/", steering.change, {"extending": True}, name="order-extend"),
    path("orders/<int:pk>/front/", steering.front, name="order-front"),
    path("orders/<int:pk>/update/", detail.update, name="order-update"),
    path("orders/<int:pk>/rollback/<int:revision>/", detail.rollback, name="order-rollback"),
    path("chains/", chains.chains, name="chains"),
    path("chains/<int:pk>/", chains.detail, name="chain"),
    path("chains/<int:pk>/cancel/", chains.cancel, name="chain-cancel"),
    path("chains/<int:pk>/rerun/", chains.rerun, name="chain-rerun"),
    path("chains/<int:pk>/save/", chains.save_template, name="chain-save-template"),
    path("chains/templates/<int:pk>/", chains.from_template, name="chain-new"),
    path("schedules/", schedules.schedules, name="schedules"),
    path("schedules/new/", schedules.new, name="schedule-new"),
    path("schedules/<int:pk>/", schedules.detail, name="schedule"),
    *(
        path(f"schedules/<int:pk>/{button}/", schedules.press, {"button": button}, name=f"schedule-{button}")
        for button in schedules.BUTTONS
    ),
    path("volumes/", volumes.volumes, name="volumes"),
    path("open/<slug:subdomain>/", opening.open_origin, name="open"),
    path("named-services/<int:pk>/", named_services.detail, name="named-service"),
    path(
        "named-services/<int:pk>/publish/",
        named_services.publish,
        {"public": True},
        name="named-service-publish",
    ),
    path(
        "named-services/<int:pk>/unpublish/",
        named_services.publish,
        {"public": False},
        name="named-service-unpublish",
    ),
    path("named-services/<int:pk>/delete/", named_services.delete, name="named-service-delete"),
    path("service-keys/<int:pk>/revoke/", named_services.revoke_key, name="service-key-revoke"),
]

router = SimpleRouter(use_regex_path=False)
router.register("orders", orders.Orders, basename="api-order")
router.register("chains", Chains, basename="api-chain")
router.register("schedules", Schedules, basename="api-schedule")
router.register("services", catalogue_api.Services, basename="api-service")
router.register("named-services", NamedServices, basename="api-named-service")
router.register("service-keys", ServiceKeys, basename="api-service-key")
router.register("secrets", project_items.Secrets, basename="api-secret")
router.register("templates", project_items.Templates, basename="api-template")

api: list[URLPattern | URLResolver] = [
    *router.urls,
    path("sweeps/", orders.Sweeps.as_view(), name="api-sweeps"),
    path("sites/", catalogue_api.Sites.as_view(), name="api-sites"),
    path("gpu-models/", catalogue_api.GpuModels.as_view(), name="api-gpu-models"),
    path("pools/", catalogue_api.Pools.as_view(), name="api-pools"),
    path("availability/", catalogue_api.Availability.as_view(), name="api-availability"),
    path("quotes/", quotes.Quotes.as_view(), name="api-quotes"),
    path("orders/<int:pk>/results/", Results.as_view(), name="api-order-results"),
    path("orders/<int:pk>/outlook/", quotes.OrderOutlook.as_view(), name="api-order-outlook"),
]
