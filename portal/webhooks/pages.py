"""Pages that make, change and test webhooks."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from accounts.members import managed_tenant
from accounts.models import Action, Organisation, Project, User, Webhook
from portal.web.forms import refusals_on, refusals_told
from portal.web.guards import PageRequest
from portal.web.paging import paginate
from portal.webhooks import services

OFFERED = {
    "order": "Orders: every change",
    "order.failed": "Orders that fail",
    "order.succeeded": "Orders that succeed",
    "order.limit_near": "Orders that near their time limit",
    "order.awaiting_approval": "Orders that need approval",
    "reservation": "Reservations",
    "budget": "Budgets",
    "period": "Closed months",
}
EVERY_TENANT = "*"


class WebhookForm(forms.Form):
    name = forms.CharField(max_length=100)
    url = forms.CharField(label="URL", help_text="Only its host is shown again.")
    format = forms.ChoiceField(choices=Webhook.Format.choices)
    events = forms.MultipleChoiceField(choices=OFFERED.items(), widget=forms.CheckboxSelectMultiple)


class NewWebhookForm(WebhookForm):
    def __init__(self, data: Any, user: User) -> None:
        super().__init__(data, initial={"events": ["order.failed"]})
        projects = Project.objects.for_user(user, Action.MANAGE).select_related("organisation")
        organisations = Organisation.objects.for_user(user, Action.MANAGE)
        self.tenants = [(str(one), f"All of {one}") for one in organisations]
        if user.is_operator:
            self.tenants.insert(0, (EVERY_TENANT, "Every tenant"))
        else:
            self.tenants += [(one.path, one.path) for one in projects]
        self.fields["tenant"] = forms.ChoiceField(label="Of", choices=self.tenants)


class ChangeWebhookForm(WebhookForm):
    url = forms.CharField(label="New URL", required=False, help_text="Empty keeps the one that it has.")
    is_active = forms.BooleanField(label="Switched on", required=False)

    def __init__(self, data: Any, webhook: Webhook) -> None:
        names = ("name", "format", "events", "is_active")
        super().__init__(data, initial={name: getattr(webhook, name) for name in names})
        events: Any = self.fields["events"]
        events.choices = (OFFERED | {name: OFFERED.get(name, name) for name in webhook.events}).items()


def _webhook(request: PageRequest, pk: int) -> Webhook:
    return get_object_or_404(services.webhooks_for(request.user), pk=pk)


def _show_secret(request: PageRequest, webhook: Webhook) -> HttpResponse:
    return render(request, "webhooks/secret.html", {"webhook": webhook})


@never_cache
@sensitive_post_parameters()
@login_required
def webhooks(request: PageRequest) -> HttpResponse:
    user, form = request.user, NewWebhookForm(request.POST or None, request.user)
    if form.is_valid():
        with refusals_on(form):
            name = form.cleaned_data["tenant"]
            values = form.cleaned_data | {
                "tenant": None if name == EVERY_TENANT else managed_tenant(user, name)
            }
            made = services.webhook_create(actor=user, **values)
            return redirect(made) if made.format == Webhook.Format.SLACK else _show_secret(request, made)
    page = paginate(request, services.webhooks_for(user).order_by("name", "pk"))
    return render(request, "webhooks/list.html", {"page": page, "form": form})


@sensitive_post_parameters()
@login_required
def detail(request: PageRequest, pk: int) -> HttpResponse:
    webhook = _webhook(request, pk)
    form = ChangeWebhookForm(request.POST or None, webhook)
    if form.is_valid():
        with refusals_on(form):
            values = {name: value for name, value in form.cleaned_data.items() if value != ""}
            services.webhook_update(actor=request.user, webhook=_webhook(request, pk), **values)
            messages.success(request, "The webhook is saved.")
            return redirect(webhook)
    context = {"webhook": webhook, "form": form, "page": paginate(request, webhook.deliveries.all())}
    return render(request, "webhooks/detail.html", context)


@never_cache
@require_POST
@login_required
def replace_secret(request: PageRequest, pk: int) -> HttpResponse:
    webhook = _webhook(request, pk)
    services.webhook_rotate(actor=request.user, webhook=webhook)
    return _show_secret(request, webhook)


@require_POST
@login_required
def ping(request: PageRequest, pk: int) -> HttpResponse:
    webhook = _webhook(request, pk)
    with refusals_told(request):
        services.webhook_ping(webhook=webhook)
        messages.success(request, "A test event is on its way. Reload to see the answer.")
    return redirect(webhook)


@require_POST
@login_required
def retry(request: PageRequest, pk: int, delivery_id: int) -> HttpResponse:
    webhook = _webhook(request, pk)
    with refusals_told(request):
        services.delivery_retry(delivery=get_object_or_404(webhook.deliveries.all(), pk=delivery_id))
    return redirect(webhook)


@require_POST
@login_required
def delete(request: PageRequest, pk: int) -> HttpResponse:
    webhook = _webhook(request, pk)
    services.webhook_delete(actor=request.user, webhook=webhook)
    messages.success(request, f"The webhook {webhook} is deleted.")
    return redirect("webhooks")
