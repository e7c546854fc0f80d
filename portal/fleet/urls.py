"""The routes of the fleet, hosts, GPU use, supply, the queue and the inbox."""

from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from portal.fleet.api import agents
from portal.fleet.api import desk as desk_api
from portal.fleet.api import fleet as fleet_api
from portal.fleet.api import hosts as hosts_api
from portal.fleet.api import supply as supply_api
from portal.fleet.api import takeover as takeover_api
from portal.fleet.api import usage as usage_api
from portal.fleet.pages import desk, fleet, hosts, operating, quotas, supply, takeover, usage

pages: list[URLPattern | URLResolver] = [
    path("agent/v1/join/", agents.join, name="agent-join"),
    path("agent/v1/nodes/<int:node>/report/", agents.report, name="agent-report"),
    path("hosts/", hosts.host_list, name="hosts"),
    path("hosts/<int:pk>/revoke/", hosts.host_revoke, name="host-revoke"),
    path("hosts/<int:pk>/clean/", hosts.host_clean, name="host-clean"),
    path("orders/<int:pk>/usage/", usage.order_usage, name="order-usage"),
    path("orders/<int:pk>/snooze/", usage.order_snooze, name="order-snooze"),
    path("orders/<int:pk>/restart/", usage.order_restart, name="order-restart"),
    path("supply/", supply.supply, name="supply"),
    path("supply/<slug:slug>/pause/", supply.switch, {"paused": True}, name="supply-pause"),
    path("supply/<slug:slug>/resume/", supply.switch, {"paused": False}, name="supply-resume"),
    path("orders/<int:pk>/autoscaling/", supply.order_autoscaling, name="order-autoscaling"),
    path("fleet/", fleet.fleet, name="fleet"),
    path("fleet/pools/<slug:slug>/", fleet.pool, name="fleet-pool"),
    path("fleet/nodes/", fleet.nodes, name="fleet-nodes"),
    path("fleet/nodes/<int:pk>/", fleet.node, name="fleet-node"),
    path("fleet/operate/", operating.operate, name="fleet-operate"),
    path("fleet/quotas/", quotas.quotas, name="fleet-quotas"),
    path("fleet/quotas/new/", quotas.edit, name="fleet-quota-new"),
    path("fleet/quotas/<int:pk>/", quotas.edit, name="fleet-quota"),
    path("takeover/", takeover.takeover, name="takeover"),
    path("queue/", desk.queue_page, name="queue"),
    path("inbox/", desk.inbox, name="inbox"),
    path("inbox/summary/", desk.inbox, {"template": "operators/inbox_summary.html"}, name="inbox-summary"),
    path("inbox/<slug:kind>/<int:pk>/", desk.decide, name="inbox-decide"),
    path("setup/", desk.setup, name="setup"),
]

router = SimpleRouter(use_regex_path=False)
router.register("nodes", fleet_api.Nodes, basename="api-node")

api: list[URLPattern | URLResolver] = [
    path("hosts/", hosts_api.HostList.as_view(), name="api-hosts"),
    path("hosts/<int:pk>/revoke/", hosts_api.HostRevoke.as_view(), name="api-host-revoke"),
    path("hosts/<int:pk>/clean/", hosts_api.HostClean.as_view(), name="api-host-clean"),
    path("join-tokens/", hosts_api.JoinTokens.as_view(), name="api-join-tokens"),
    path("advice/", usage_api.AdviceList.as_view(), name="api-advice"),
    path("orders/<int:pk>/gpu-use/", usage_api.OrderGpuUse.as_view(), name="api-order-gpu-use"),
    path("orders/<int:pk>/idle/", usage_api.OrderIdle.as_view(), name="api-order-idle"),
    path("orders/<int:pk>/snooze/", usage_api.OrderSnooze.as_view(), name="api-order-snooze"),
    path("orders/<int:pk>/restart/", usage_api.OrderRestart.as_view(), name="api-order-restart"),
    path("pools/<slug:slug>/gpu-use/", usage_api.PoolGpuUse.as_view(), name="api-pool-gpu-use"),
    path(
        "projects/<slug:organisation>/<slug:project>/gpu-use/",
        usage_api.ProjectGpuUse.as_view(),
        name="api-project-gpu-use",
    ),
    path("supply/", supply_api.SupplyList.as_view(), name="api-supply"),
    path("supply/<slug:slug>/pause/", supply_api.Pause.as_view(), name="api-supply-pause"),
    path("supply/<slug:slug>/resume/", supply_api.Resume.as_view(), name="api-supply-resume"),
    path("scale-ups/", supply_api.ScaleUpList.as_view(), name="api-scale-ups"),
    path("orders/<int:pk>/autoscaling/", supply_api.OrderAutoscaling.as_view(), name="api-order-autoscaling"),
    path("fleet/", fleet_api.Fleet.as_view(), name="api-fleet"),
    path("operations/", fleet_api.Operations.as_view(), name="api-operations"),
    path("takeover/", takeover_api.Takeover.as_view(), name="api-takeover"),
    path("queue/", desk_api.Queue.as_view(), name="api-queue"),
    path("inbox/", desk_api.Inbox.as_view(), name="api-inbox"),
    path("setup/", desk_api.Setup.as_view(), name="api-setup"),
    path("quota-changes/", desk_api.QuotaChanges.as_view(), name="api-quota-changes"),
    *router.urls,
]
