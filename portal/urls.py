"""Joins the features' routes."""

from django.contrib import admin
from django.urls import include, path, re_path

from portal import dashboard
from portal.estate import urls as estate
from portal.finance import urls as finance
from portal.fleet import urls as fleet
from portal.orders import urls as orders
from portal.planning import urls as planning
from portal.reports import urls as reports
from portal.reservations import urls as reservations
from portal.runtime.observability import urls as observability
from portal.signin import urls as signin
from portal.signin.views import admin_login
from portal.tenants import urls as tenants
from portal.web.api.problems import unknown_route
from portal.web.api.schema import schema
from portal.web.reference import reference
from portal.webhooks import urls as webhooks

FEATURES = (
    orders,
    tenants,
    webhooks,
    observability,
    signin,
    finance,
    reports,
    reservations,
    fleet,
    planning,
    estate,
)

urlpatterns = [
    path("admin/login/", admin_login, name="admin-login"),
    path("admin/", admin.site.urls),
    *(path("api/v1/", include(feature.api)) for feature in FEATURES),
    path("api/v1/schema/", schema, name="api-schema"),
    re_path("^api/v1/", unknown_route),
    *(path("", include(feature.pages)) for feature in FEATURES),
    path("", dashboard.home, name="home"),
    path("reference/", reference, name="api-reference"),
]
handler500 = "portal.runtime.outage.server_error"
