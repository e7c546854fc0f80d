"""A person's own pages: profile, API tokens and notifications."""

from typing import Any, cast

from allauth.core import ratelimit
from allauth.socialaccount.models import SocialAccount
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordChangeForm
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from accounts.members import logins_end, time_zone_save
from accounts.models import Project, User
from accounts.models.tree import Subtrees
from accounts.notifications import notifications_mark_read, notifications_of, preferences_save, topics_for
from accounts.tokens import token_create, token_revoke
from common.errors import Refusal
from common.times import known_zones
from portal.signin.forms import PASSWORD_HINT
from portal.signin.middleware import has_totp
from portal.signin.throttling import browser_remember
from portal.signin.views import provider_name
from portal.web.forms import TokenForm, refusals_on
from portal.web.guards import PageRequest
from portal.web.paging import paginate


class ZoneForm(forms.Form):
    time_zone = forms.ChoiceField(
        required=False,
        choices=lambda: [("", "Follow the browser"), *((zone, zone) for zone in sorted(known_zones()))],
    )


class OwnTokenForm(TokenForm):
    project = forms.ModelChoiceField(
        Project.objects.none(), label="In", required=False, empty_label="All your projects"
    )

    def __init__(self, data: Any, user: User) -> None:
        super().__init__(data)
        whole = Q(organisation__in=user.memberships.filter(project=None).values("organisation"))
        own = Project.objects.filter(whole | Q(pk__in=Subtrees(user.memberships.values("project"))))
        cast(Any, self.fields["project"]).queryset = own.select_related("organisation")


@sensitive_post_parameters()
@login_required
def profile(request: PageRequest) -> HttpResponse:
    user, sets_zone = request.user, "time_zone" in request.POST
    zone_form = ZoneForm(request.POST if sets_zone else None, initial={"time_zone": user.time_zone})
    password_form = PasswordChangeForm(user, None if sets_zone else request.POST or None)
    password_form.fields["old_password"].widget.attrs.pop("autofocus")
    password_form.fields["new_password1"].help_text = PASSWORD_HINT
    if zone_form.is_valid():
        time_zone_save(user=user, time_zone=zone_form.cleaned_data["time_zone"])
        messages.success(request, "Your time zone is saved.")
        return redirect("profile")
    if password_form.is_bound and not ratelimit.consume(request, action="change_password", user=user):
        raise Refusal("throttled", "There were too many attempts. Try again in a minute.", status=429)
    if password_form.is_valid():
        update_session_auth_hash(request, password_form.save())
        messages.success(request, "Your password is changed, and your other logins have ended.")
        return browser_remember(redirect("profile"), user)
    context = {
        "zone_form": zone_form,
        "password_form": password_form,
        "has_totp": has_totp(user),
        "provider": provider_name(request),
        "is_connected": SocialAccount.objects.filter(user=user).exists(),
        "memberships": user.memberships.select_related("organisation", "project__organisation"),
    }
    return render(request, "pages/profile.html", context)


@never_cache
@login_required
def tokens(request: PageRequest) -> HttpResponse:
    form, secret = OwnTokenForm(request.POST or None, request.user), ""
    if form.is_valid():
        with refusals_on(form):
            _, secret = token_create(actor=request.user, user=request.user, **form.cleaned_data)
            form = OwnTokenForm(None, request.user)
    context = {
        "form": form,
        "secret": secret,
        "tokens": request.user.tokens.select_related("project__organisation"),
        "now": timezone.now(),
    }
    return render(request, "pages/tokens.html", context)


@require_POST
@login_required
def revoke_token(request: PageRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens.all(), pk=pk)
    token_revoke(actor=request.user, token=token)
    messages.success(request, f"The token {token.name} is revoked.")
    return redirect("tokens")


@require_POST
@login_required
def end_logins(request: PageRequest) -> HttpResponse:
    logins_end(actor=request.user, user=request.user)
    update_session_auth_hash(request, request.user)
    messages.success(request, "Your other logins have ended. Your API tokens still work.")
    return redirect("profile")


@login_required
def notifications(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        notifications_mark_read(request.user)
        return redirect("notifications")
    page = paginate(request, notifications_of(request.user))
    return render(request, "pages/notifications.html", {"page": page})


@login_required
def preferences(request: PageRequest) -> HttpResponse:
    topics = topics_for(request.user)
    if request.method == "POST":
        preferences_save(
            user=request.user,
            muted_in_portal=topics.keys() - request.POST.getlist("portal"),
            muted_by_email=topics.keys() - request.POST.getlist("email"),
        )
        messages.success(request, "Your preferences are saved.")
        return redirect("notifications")
    return render(
        request, "pages/preferences.html", {"topics": topics, "can_mail": bool(settings.EMAIL_HOST)}
    )
