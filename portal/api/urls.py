from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView

from portal.api.problems import unknown_route

urlpatterns = [
    path("schema/", SpectacularJSONAPIView.as_view(), name="api-schema"),
    re_path("", unknown_route),
]
