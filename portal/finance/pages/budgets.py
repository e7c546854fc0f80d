"""Pages that list, set, top up and delete budgets."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from billing.contracts import budget_delete, budget_save, editable_budgets, top_up_delete, top_up_save
from billing.models import Budget, TopUp
from catalogue.fields import MillionthsField
from portal.finance.access import export_action, may_export, owner_named, owner_names
from portal.finance.choices import names_offer
from portal.web.forms import refusals_on, time_field
from portal.web.guards import PageRequest
from portal.web.paging import paginate
from scheduling.limits.budgets import budget_figures


class PercentagesField(forms.CharField):
    def prepare_value(self, value: object) -> object:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def clean(self, value: object) -> list[int]:
        words = super().clean(value).replace(",", " ").replace("%", " ").split()
        if not all(word.isdecimal() for word in words):
            raise forms.ValidationError("Give percentages, such as 50, 80, 100.")
        return sorted(set(map(int, words)))


class BudgetForm(forms.ModelForm[Budget]):
    owner = forms.ChoiceField(label="For")
    limit = MillionthsField()
    starts_at = time_field("Term starts", required=False, help_text="For a grant or a prepaid amount.")
    ends_at = time_field("Term ends", required=False, help_text="Outside its term, a budget limits nothing.")
    thresholds = PercentagesField(
        label="Alert at",
        required=False,
        max_length=100,
        help_text="The percentages at which admins are told.",
    )

    class Meta:
        model = Budget
        fields = ["owner", "slug", "limit", "unit", "window", "starts_at", "ends_at", "thresholds", "hard"]
        labels = {"slug": "Name"}
        help_texts = {"slug": "Such as monthly or grant-17."}


class TopUpForm(forms.Form):
    amount = MillionthsField(help_text="In the budget's unit.")
    reference = TopUp._meta.get_field("reference").formfield()


@login_required
def budgets(request: PageRequest) -> HttpResponse:
    page = paginate(
        request, Budget.objects.for_user(request.user).select_related("organisation", "project__organisation")
    )
    uses = budget_figures(list(page))
    context = {
        "page": page,
        "rows": [(budget, uses[budget.pk]) for budget in page],
        "editable": set(editable_budgets(request.user).values_list("pk", flat=True)),
        "now": timezone.now(),
        "may_add": may_export(request.user),
    }
    return render(request, "finance/budgets.html", context)


@login_required
def edit(request: PageRequest, pk: int | None = None) -> HttpResponse:
    user = request.user
    budget = get_object_or_404(editable_budgets(user), pk=pk) if pk is not None else Budget()
    owners = [str(budget.owner)] if pk else owner_names(user, export_action(user))
    if not owners:
        raise PermissionDenied("You can set budgets only where you are an admin.")
    form = BudgetForm(request.POST or None, instance=budget, initial={"owner": request.GET.get("owner")})
    names_offer(form.fields["owner"], owners)
    if form.is_valid():
        with refusals_on(form):
            budget.owner = owner_named(user, form.cleaned_data["owner"])
            budget_save(actor=user, budget=budget)
            messages.success(request, f"The budget {budget} is saved.")
            return redirect("budgets")
    context = {
        "form": form,
        "heading": "Change a budget" if pk else "New budget",
        "about": "Admins are told at each threshold, and when the forecast passes the limit.",
        "button": "Save budget",
        "back": reverse("budgets"),
    }
    return render(request, "finance/form.html", context)


@require_POST
@login_required
def delete(request: PageRequest, pk: int) -> HttpResponse:
    budget = get_object_or_404(Budget.objects.for_user(request.user), pk=pk)
    budget_delete(actor=request.user, budget=budget)
    messages.success(request, f"The budget {budget} is deleted.")
    return redirect("budgets")


@login_required
def top_ups(request: PageRequest, pk: int) -> HttpResponse:
    budget = get_object_or_404(Budget.objects.for_user(request.user), pk=pk, window=Budget.Window.TERM)
    form = TopUpForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            top_up_save(actor=request.user, top_up=TopUp(budget=budget, **form.cleaned_data))
            messages.success(request, f"The budget {budget} is topped up.")
            return redirect("budget-top-ups", pk)
    context = {
        "budget": budget,
        "use": budget_figures([budget])[pk],
        "form": form if editable_budgets(request.user).filter(pk=pk).exists() else None,
        "now": timezone.now(),
    }
    return render(request, "finance/top_ups.html", context)


@require_POST
@login_required
def take_back(request: PageRequest, pk: int) -> HttpResponse:
    top_up = get_object_or_404(TopUp.objects.for_user(request.user), pk=pk)
    top_up_delete(actor=request.user, top_up=top_up)
    messages.success(request, f"The top-up {top_up.reference} is taken back.")
    return redirect("budget-top-ups", top_up.budget_id)
