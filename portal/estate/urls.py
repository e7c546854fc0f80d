from django.urls import URLPattern, path

from portal.estate.api import EstateView, SchemaView

pages: list[URLPattern] = []
api = [
    path("estate/", EstateView.as_view(), name="api-estate"),
    path("estate/schema/", SchemaView.as_view(), name="api-estate-schema"),
]
