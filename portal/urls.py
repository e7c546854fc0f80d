from django.contrib import admin
from django.urls import include, path

from portal.estate import urls as estate
from portal.finance import urls as finance
from portal.machines import urls as machines
from portal.observability import urls as observability
from portal.operators import urls as operators
from portal.planning import urls as planning
from portal.reservations import urls as reservations
from portal.signin import urls as signin
from portal.signin.views import admin_login
from portal.supply import urls as supply
from portal.tenants import urls as tenants
from portal.webhooks import urls as webhooks

FEATURES = (
    tenants,
    webhooks,
    observability,
    signin,
    finance,
    reservations,
    machines,
    supply,
    planning,
    estate,
    operators,
)

urlpatterns = [
    path("admin/login/", admin_login, name="admin-login"),
    path("admin/", admin.site.urls),
    *(path("api/v1/", include(feature.api)) for feature in FEATURES),
    path("api/v1/", include("portal.api.urls")),
    *(path("", include(feature.pages)) for feature in FEATURES),
    path("", include("portal.pages.urls")),
]
