"""A person's own pages: profile, API tokens and notifications."""

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordChangeForm
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from accounts.tokens import DEFAULT_DAYS, token_create, token_revoke
from portal.pages.forms import refusals_on
from portal.pages.guards import PageRequest
from portal.pages.middleware import known_zones
from portal.pages.paging import paginate


class ZoneForm(forms.Form):
    time_zone = forms.ChoiceField(
        required=False,
        choices=lambda: [("", "Follow the browser"), *((zone, zone) for zone in sorted(known_zones()))],
    )


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it, such as a laptop or a pipeline.")
    days = forms.IntegerField(label="Days until it expires", initial=DEFAULT_DAYS)


@login_required
def profile(request: PageRequest) -> HttpResponse:
    user, sets_zone = request.user, "time_zone" in request.POST
    zone_form = ZoneForm(request.POST if sets_zone else None, initial={"time_zone": user.time_zone})
    password_form = PasswordChangeForm(user, None if sets_zone else request.POST or None)
    password_form.fields["old_password"].widget.attrs.pop("autofocus")
    password_form.fields["new_password1"].help_text = "At least 8 characters, and not a common one."
    if zone_form.is_valid():
        user.time_zone = zone_form.cleaned_data["time_zone"]
        user.save(update_fields=["time_zone"])
        messages.success(request, "Your time zone is saved.")
        return redirect("profile")
    if password_form.is_valid():
        update_session_auth_hash(request, password_form.save())
        messages.success(request, "Your password is changed, and your other logins have ended.")
        return redirect("profile")
    context = {
        "zone_form": zone_form,
        "password_form": password_form,
        "memberships": user.memberships.select_related("organisation", "project__organisation"),
    }
    return render(request, "pages/profile.html", context)


@never_cache
@login_required
def tokens(request: PageRequest) -> HttpResponse:
    form, secret = TokenForm(request.POST or None), ""
    if form.is_valid():
        with refusals_on(form):
            _, secret = token_create(actor=request.user, user=request.user, **form.cleaned_data)
            form = TokenForm()
    context = {"form": form, "secret": secret, "tokens": request.user.tokens.all(), "now": timezone.now()}
    return render(request, "pages/tokens.html", context)


@require_POST
@login_required
def revoke_token(request: PageRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens.all(), pk=pk)
    token_revoke(actor=request.user, token=token)
    messages.success(request, f"The token {token.name} is revoked.")
    return redirect("tokens")


@login_required
def notifications(request: PageRequest) -> HttpResponse:
    own = request.user.notifications
    if request.method == "POST":
        own.filter(read_at=None).update(read_at=timezone.now())
        return redirect("notifications")
    return render(request, "pages/notifications.html", {"page": paginate(request, own.all())})
