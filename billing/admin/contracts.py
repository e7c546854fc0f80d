"""Admin pages for bundles, budgets, top-ups and the billing settings. Commitments are in `scheduling.admin`."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from accounts.admin.base import AuditedAdmin, SingletonAdmin, operator
from billing.contracts import PAID_FOR, billing_settings_save, budget_save, bundle_save, top_up_save
from billing.models import BillingSettings, Budget, Bundle, TopUp
from catalogue.fields import MillionthsField
from catalogue.money import money_text


class OwnedAdmin(AuditedAdmin):
    list_select_related = ["organisation", "project__organisation"]
    search_fields = ["slug", "organisation__slug", "project__slug"]
    autocomplete_fields = ["organisation", "project"]


class RateForm(forms.ModelForm[Any]):
    rate = MillionthsField(help_text="For each GPU-hour, such as 2.40.")


class ContractAdmin(OwnedAdmin):
    barred = ("delete",)
    form = RateForm
    list_select_related = [*OwnedAdmin.list_select_related, "gpu_model"]

    @admin.display(description="Rate", ordering="rate")
    def hourly_rate(self, contract: Any) -> str:
        return money_text(contract.rate)


@admin.register(Bundle)
class BundleAdmin(ContractAdmin):
    list_display = ["slug", "owner", "gpu_model", "gpu_hours", "hourly_rate", "ends_at", "hard_stop"]
    list_filter = ["gpu_model", "hard_stop"]
    fixed_fields = ("slug", "hourly_rate", *PAID_FOR)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        terms = ["gpu_model", "gpu_hours", "hourly_rate" if obj else "rate", "starts_at", "ends_at"]
        return ["slug", "organisation", "project", *terms, "hard_stop"]

    def save_model(self, request: HttpRequest, obj: Bundle, form: Any, change: bool) -> None:
        bundle_save(actor=operator(request), bundle=obj)


class BudgetForm(forms.ModelForm[Budget]):
    limit = MillionthsField(help_text="In the budget's unit.")

    class Meta:
        help_texts = {
            "set_by_tenant": "Tick it to hand the budget to the tenant's admins. Any later save here takes it back."
        }


@admin.register(Budget)
class BudgetAdmin(OwnedAdmin):
    form = BudgetForm
    list_display = ["slug", "owner", "amount", "unit", "window", "hard", "set_by_tenant"]
    list_filter = ["unit", "window", "hard"]

    @admin.display(description="Limit", ordering="limit")
    def amount(self, budget: Budget) -> str:
        return money_text(budget.limit)

    def save_model(self, request: HttpRequest, obj: Budget, form: Any, change: bool) -> None:
        delegate = obj.set_by_tenant and "set_by_tenant" in form.changed_data
        budget_save(actor=operator(request), budget=obj, delegate=delegate)


class TopUpForm(forms.ModelForm[TopUp]):
    amount = MillionthsField(help_text="In the budget's unit.")


@admin.register(TopUp)
class TopUpAdmin(AuditedAdmin):
    form = TopUpForm
    list_display = ["reference", "budget", "added", "added_at"]
    list_select_related = ["budget"]
    search_fields = ["reference", "budget__slug"]
    autocomplete_fields = ["budget"]
    fixed_fields = ("budget",)

    @admin.display(description="Amount", ordering="amount")
    def added(self, top_up: TopUp) -> str:
        return money_text(top_up.amount)

    def save_model(self, request: HttpRequest, obj: TopUp, form: Any, change: bool) -> None:
        top_up_save(actor=operator(request), top_up=obj)


@admin.register(BillingSettings)
class BillingSettingsAdmin(SingletonAdmin):
    def save_model(self, request: HttpRequest, obj: BillingSettings, form: Any, change: bool) -> None:
        billing_settings_save(actor=operator(request), settings=obj)
