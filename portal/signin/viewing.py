"""The pages that start and stop viewing the portal as a user."""

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.viewing import EVERYONE, reader_for, require_viewer
from portal.web.forms import refusals_on
from portal.web.guards import PageRequest
from portal.web.viewing import SESSION_KEY


class ViewAsForm(forms.Form):
    user = forms.CharField(
        label="Username", max_length=150, help_text=f"{EVERYONE} reads every tenant, as support does."
    )


@login_required
def start(request: PageRequest) -> HttpResponse:
    require_viewer(request.user)
    form = ViewAsForm(request.POST or None, initial={"user": request.GET.get("user")})
    if form.is_valid():
        with refusals_on(form):
            reader_for(request.user, form.cleaned_data["user"], through="pages", anew=True)
            request.session[SESSION_KEY] = form.cleaned_data["user"]
            return redirect("home")
    return render(request, "signin/view_as.html", {"form": form})


@require_POST
@login_required
def stop(request: PageRequest) -> HttpResponse:
    request.session.pop(SESSION_KEY, None)
    return redirect("home")
