from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from portal.operators.api import desk as desk_api
from portal.operators.api import fleet as fleet_api
from portal.operators.pages import desk, fleet, operating, quotas, setup

pages: list[URLPattern | URLResolver] = [
    path("fleet/", fleet.fleet, name="fleet"),
    path("fleet/pools/<slug:slug>/", fleet.pool, name="fleet-pool"),
    path("fleet/nodes/", fleet.nodes, name="fleet-nodes"),
    path("fleet/nodes/<int:pk>/", fleet.node, name="fleet-node"),
    path("fleet/operate/", operating.operate, name="fleet-operate"),
    path("fleet/quotas/", quotas.quotas, name="fleet-quotas"),
    path("fleet/quotas/new/", quotas.edit, name="fleet-quota-new"),
    path("fleet/quotas/<int:pk>/", quotas.edit, name="fleet-quota"),
    path("queue/", desk.queue_page, name="queue"),
    path("inbox/", desk.inbox, name="inbox"),
    path("inbox/summary/", desk.inbox, {"template": "operators/inbox_summary.html"}, name="inbox-summary"),
    path("inbox/<slug:kind>/<int:pk>/", desk.decide, name="inbox-decide"),
    path("setup/", setup.setup, name="setup"),
    path("setup/estate/", setup.estate, name="estate"),
    path("setup/estate.yaml", setup.export, name="estate-export"),
]

router = SimpleRouter(use_regex_path=False)
router.register("nodes", fleet_api.Nodes, basename="api-node")

api: list[URLPattern | URLResolver] = [
    path("fleet/", fleet_api.Fleet.as_view(), name="api-fleet"),
    path("operations/", fleet_api.Operations.as_view(), name="api-operations"),
    path("queue/", desk_api.Queue.as_view(), name="api-queue"),
    path("inbox/", desk_api.Inbox.as_view(), name="api-inbox"),
    path("setup/", desk_api.Setup.as_view(), name="api-setup"),
    path("quota-changes/", desk_api.QuotaChanges.as_view(), name="api-quota-changes"),
    *router.urls,
]
