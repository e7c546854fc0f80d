from django.urls import path

from portal.pages import account, catalogue, home, projects, reference
from portal.pages.ordering import detail, listing, new

urlpatterns = [
    path("", home.home, name="home"),
    path("catalogue/", catalogue.catalogue, name="catalogue"),
    path("catalogue/<slug:slug>/", new.new_order, name="order-new"),
    path("catalogue/<slug:slug>/preview/", new.preview, name="order-preview"),
    path("templates/<int:pk>/delete/", new.delete_template, name="template-delete"),
    path("orders/", listing.orders, name="orders"),
    path("orders/bulk/", listing.bulk, name="orders-bulk"),
    path("orders/<int:pk>/", detail.detail, name="order"),
    path("orders/<int:pk>/progress/", detail.progress, name="order-progress"),
    path("orders/<int:pk>/logs/", detail.logs, name="order-logs"),
    *(
        path(f"orders/<int:pk>/{button}/", detail.press, {"button": button}, name=f"order-{button}")
        for button in detail.BUTTONS
    ),
    path("orders/<int:pk>/reject/", detail.reject, name="order-reject"),
    path("orders/<int:pk>/kubeconfig/", detail.kubeconfig, name="order-kubeconfig"),
    path("orders/<int:pk>/update/", detail.update, name="order-update"),
    path("orders/<int:pk>/rollback/<int:revision>/", detail.rollback, name="order-rollback"),
    path("projects/", projects.projects, name="projects"),
    path("projects/<slug:organisation>/<slug:slug>/", projects.project, name="project"),
    path("secrets/<int:pk>/delete/", projects.delete_secret, name="secret-delete"),
    path("shares/", projects.shares, name="shares"),
    path("reference/", reference.reference, name="api-reference"),
    path("profile/", account.profile, name="profile"),
    path("profile/end-logins/", account.end_logins, name="logins-end"),
    path("notifications/preferences/", account.preferences, name="notification-preferences"),
    path("tokens/", account.tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", account.revoke_token, name="token-revoke"),
    path("notifications/", account.notifications, name="notifications"),
]
