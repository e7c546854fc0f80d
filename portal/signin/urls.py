"""The routes of sign-in: only those of django-allauth's views that Berth offers, under the names that it expects."""

from allauth.account import views as account
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as recovery
from allauth.mfa.totp import views as totp
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, path, re_path
from rest_framework.routers import SimpleRouter

from portal.signin import account as own
from portal.signin import viewing, views
from portal.signin.api import GroupRoles, Policy
from portal.signin.outage import refused_without_redis

router = SimpleRouter(use_regex_path=False)
router.register("group-roles", GroupRoles, basename="api-group-role")

api: list[URLPattern | URLResolver] = [
    path("sign-in-policy/", Policy.as_view(), name="api-sign-in-policy"),
    *router.urls,
]
pages: list[URLPattern] = [
    path("profile/", own.profile, name="profile"),
    path("profile/end-logins/", own.end_logins, name="logins-end"),
    path("notifications/preferences/", own.preferences, name="notification-preferences"),
    path("tokens/", own.tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", own.revoke_token, name="token-revoke"),
    path("notifications/", own.notifications, name="notifications"),
    path("view-as/", viewing.start, name="view-as"),
    path("view-as/stop/", viewing.stop, name="view-as-stop"),
    path("login/", views.Login.as_view(), name="login"),
    path("login/", views.Login.as_view(), name="account_login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("login/code/", mfa.authenticate, name="mfa_authenticate"),
    path("login/again/", account.reauthenticate, name="account_reauthenticate"),
    path("login/again/code/", mfa.reauthenticate, name="mfa_reauthenticate"),
    path("login/<slug:provider_id>/start/", views.provider_login, name="openid_connect_login"),
    path("login/<slug:provider_id>/callback/", oidc.callback, name="openid_connect_callback"),
    path("join/<slug:secret>/", views.join, name="join"),
    path("password/reset/", views.ResetPassword.as_view(), name="account_reset_password"),
    path("password/reset/sent/", account.password_reset_done, name="account_reset_password_done"),
    path(
        "password/reset/done/",
        account.password_reset_from_key_done,
        name="account_reset_password_from_key_done",
    ),
    re_path(
        r"^password/reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$",
        views.SetPassword.as_view(),
        name="account_reset_password_from_key",
    ),
    path("profile/two-factor/", mfa.index, name="mfa_index"),
    path("profile/two-factor/activate/", views.ActivateTotp.as_view(), name="mfa_activate_totp"),
    path("profile/two-factor/deactivate/", totp.deactivate_totp, name="mfa_deactivate_totp"),
    path("profile/two-factor/codes/", recovery.view_recovery_codes, name="mfa_view_recovery_codes"),
    path(
        "profile/two-factor/codes/new/", recovery.generate_recovery_codes, name="mfa_generate_recovery_codes"
    ),
]
for page in pages:
    page.callback = refused_without_redis(page.callback)
