"""The routes of the report, saved reports and right-sizing."""

from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from portal.reports import api as rest
from portal.reports import pages as report_pages
from portal.reports import saved_pages

pages: list[URLPattern | URLResolver] = [
    path("costs/", report_pages.report, name="costs"),
    path("costs/report.csv", report_pages.report_file, name="costs-file"),
    path("costs/sizes/", report_pages.sizes, name="sizes"),
    path("costs/saved/", saved_pages.reports, name="reports"),
    path("costs/saved/new/", saved_pages.edit, name="report-new"),
    path("costs/saved/<int:pk>/", saved_pages.edit, name="report"),
    path("costs/saved/<int:pk>/delete/", saved_pages.delete, name="report-delete"),
    path("usage/", report_pages.project_use, name="usage"),
    path("usage/pools/", report_pages.pool_use, name="pool-usage"),
]

router = SimpleRouter(use_regex_path=False)
router.register("reports", rest.SavedReports, basename="api-report")

api: list[URLPattern | URLResolver] = [
    path("costs/", rest.Costs.as_view(), name="api-costs"),
    path("costs/report.csv", rest.CostsFile.as_view(), name="api-costs-file"),
    *router.urls,
]
