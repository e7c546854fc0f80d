from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from portal.pages import account

urlpatterns = [
    path("", account.notifications, name="home"),
    path("login/", LoginView.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("profile/", account.profile, name="profile"),
    path("tokens/", account.tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", account.revoke_token, name="token-revoke"),
    path("notifications/", account.notifications, name="notifications"),
]
