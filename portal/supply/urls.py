from django.urls import URLPattern, path

from portal.supply import api as views
from portal.supply.pages import order_autoscaling, supply, switch

pages: list[URLPattern] = [
    path("supply/", supply, name="supply"),
    path("supply/<slug:slug>/pause/", switch, {"paused": True}, name="supply-pause"),
    path("supply/<slug:slug>/resume/", switch, {"paused": False}, name="supply-resume"),
    path("orders/<int:pk>/autoscaling/", order_autoscaling, name="order-autoscaling"),
]

api: list[URLPattern] = [
    path("supply/", views.SupplyList.as_view(), name="api-supply"),
    path("supply/<slug:slug>/pause/", views.Pause.as_view(), name="api-supply-pause"),
    path("supply/<slug:slug>/resume/", views.Resume.as_view(), name="api-supply-resume"),
    path("scale-ups/", views.ScaleUpList.as_view(), name="api-scale-ups"),
    path("orders/<int:pk>/autoscaling/", views.OrderAutoscaling.as_view(), name="api-order-autoscaling"),
]
