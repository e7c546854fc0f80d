"""The routes of organisations, projects, people, tokens and quota requests."""

from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from portal.tenants.api import notifications, projects, tenancy, tokens
from portal.tenants.api import people as people_api
from portal.tenants.api import requests as requests_api
from portal.tenants.api import storage as storage_api
from portal.tenants.pages import organisation, people, per_user, requests, storage
from portal.tenants.pages import projects as project_pages

ONE = "organisations/<slug:organisation>"
pages: list[URLPattern | URLResolver] = [
    path("projects/", project_pages.projects, name="projects"),
    path("projects/<slug:organisation>/<slug:slug>/", project_pages.project, name="project"),
    path("projects/<slug:organisation>/<slug:slug>/storage/", storage.storage, name="project-storage"),
    path(
        "projects/<slug:organisation>/<slug:slug>/storage/delete/",
        storage.delete,
        name="project-storage-delete",
    ),
    path("secrets/<int:pk>/delete/", project_pages.delete_secret, name="secret-delete"),
    path("shares/", project_pages.shares, name="shares"),
    path("organisations/", organisation.organisations, name="tenants"),
    path(f"{ONE}/", organisation.overview, name="tenant"),
    path(f"{ONE}/new-project/", organisation.new_project, name="tenant-project-new"),
    path(f"{ONE}/projects/<slug:slug>/", organisation.project, name="tenant-project"),
    path(f"{ONE}/people/", people.people, name="tenant-people"),
    path(f"{ONE}/service-accounts/", people.service_accounts, name="tenant-service-accounts"),
    path(f"{ONE}/per-user-quotas/", per_user.per_user, name="tenant-per-user"),
    path(f"{ONE}/audit/", organisation.audit, name="tenant-audit"),
    path("members/<int:pk>/role/", people.change_role, name="member-role"),
    path("members/<int:pk>/remove/", people.remove_member, name="member-remove"),
    path("invitations/<int:pk>/withdraw/", people.withdraw_invitation, name="invitation-withdraw"),
    path("service-accounts/<int:pk>/", people.service_account, name="service-account"),
    path("service-accounts/<int:pk>/delete/", people.delete_service_account, name="service-account-delete"),
    path(
        "service-accounts/<int:pk>/tokens/<int:token_id>/revoke/",
        people.revoke_service_token,
        name="service-token-revoke",
    ),
    path("requests/", requests.requests, name="quota-requests"),
    path("requests/new/", requests.ask, name="quota-request-new"),
    path("requests/<int:pk>/", requests.detail, name="quota-request"),
]

router = SimpleRouter(use_regex_path=False)
router.register("members", people_api.Members, basename="api-member")
router.register("invitations", people_api.Invitations, basename="api-invitation")
router.register("audit", people_api.Audit, basename="api-audit")
router.register("service-accounts", tokens.ServiceAccounts, basename="api-service-account")
router.register("tokens", tokens.Tokens, basename="api-token")
router.register("quota-requests", requests_api.QuotaRequests, basename="api-quota-request")

PROJECT = "projects/<slug:organisation>/<slug:slug>"
api: list[URLPattern | URLResolver] = [
    path("me/", tenancy.Me.as_view(), name="api-me"),
    path("quotas/", tenancy.Quotas.as_view(), name="api-quotas"),
    path("shares/", tenancy.Shares.as_view(), name="api-shares"),
    path("organisations/", projects.Organisations.as_view(), name="api-organisations"),
    path(f"{ONE}/quota/", projects.OrganisationQuota.as_view(), name="api-organisation-quota"),
    path("projects/", projects.Projects.as_view(), name="api-projects"),
    path(f"{PROJECT}/", projects.ProjectDetail.as_view(), name="api-project"),
    path(f"{PROJECT}/preview/", projects.ProjectPreview.as_view(), name="api-project-preview"),
    path(f"{PROJECT}/quota/", projects.ProjectQuota.as_view(), name="api-project-quota"),
    path(f"{PROJECT}/storage/", storage_api.ProjectStorage.as_view(), name="api-project-storage"),
    path(
        f"{PROJECT}/storage/<slug:kind>/",
        storage_api.ProjectStorageKind.as_view(),
        name="api-project-storage-kind",
    ),
    path("notifications/", notifications.Notifications.as_view(), name="api-notifications"),
    path("notifications/read/", notifications.MarkRead.as_view(), name="api-notifications-read"),
    path(
        "notifications/preferences/", notifications.Preferences.as_view(), name="api-notification-preferences"
    ),
    *router.urls,
]
