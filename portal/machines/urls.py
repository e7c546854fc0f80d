from django.urls import URLPattern, path

from portal.agents import views as agents
from portal.machines import host_api, host_pages, usage_api, usage_pages

pages: list[URLPattern] = [
    path("agent/v1/join/", agents.join, name="agent-join"),
    path("agent/v1/nodes/<int:node>/report/", agents.report, name="agent-report"),
    path("hosts/", host_pages.host_list, name="hosts"),
    path("hosts/<int:pk>/revoke/", host_pages.host_revoke, name="host-revoke"),
    path("hosts/<int:pk>/clean/", host_pages.host_clean, name="host-clean"),
    path("usage/", usage_pages.project_usage, name="usage"),
    path("usage/pools/", usage_pages.pool_usage, name="pool-usage"),
    path("orders/<int:pk>/usage/", usage_pages.order_usage, name="order-usage"),
    path("orders/<int:pk>/snooze/", usage_pages.order_snooze, name="order-snooze"),
    path("orders/<int:pk>/restart/", usage_pages.order_restart, name="order-restart"),
]

api: list[URLPattern] = [
    path("hosts/", host_api.HostList.as_view(), name="api-hosts"),
    path("hosts/<int:pk>/revoke/", host_api.HostRevoke.as_view(), name="api-host-revoke"),
    path("hosts/<int:pk>/clean/", host_api.HostClean.as_view(), name="api-host-clean"),
    path("join-tokens/", host_api.JoinTokens.as_view(), name="api-join-tokens"),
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
]
