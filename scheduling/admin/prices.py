"""Admin pages for prices and discounts. They are added and, until they are in force, withdrawn; never edited."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AdminSplitDateTime
from django.http import HttpRequest

from accounts.admin.base import AuditedAdmin, operator, row_action
from accounts.models import User
from catalogue.fields import MillionthsField
from catalogue.models import Price
from catalogue.money import money_text
from catalogue.pricing import price_withdraw
from scheduling.operations.prices import price_publish

SCOPE = ("meter", "gpu_model", "mig_profile", "plan", "site", "organisation", "burst_pool")


class PriceForm(forms.ModelForm[Price]):
    rate = MillionthsField(required=False, help_text="Such as 3.60. Empty ends a negotiated rate.")
    valid_from = forms.SplitDateTimeField(
        required=False,
        widget=AdminSplitDateTime,
        help_text="Empty is now. A time in the past corrects what has been charged since.",
    )


@admin.register(Price)
class PriceAdmin(AuditedAdmin):
    barred = ("change", "delete")
    form = PriceForm
    list_display = ["meter", "gpu_model", "plan", "price", "site", "organisation", "valid_from"]
    list_filter = ["meter", "plan", "gpu_model", "site"]
    list_select_related = ["gpu_model", "site", "organisation"]
    search_fields = ["gpu_model__name", "organisation__slug", "mig_profile", "burst_pool"]
    actions = ["withdraw"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [*SCOPE, *(["price"] if obj else ["rate", "discount"]), "valid_from"]

    @admin.display(ordering="rate")
    def price(self, price: Price) -> str:
        if price.discount is not None:
            return f"{price.discount.normalize():f}% off"
        return "List price again" if price.rate is None else money_text(price.rate)

    @row_action("Withdraw, if not yet in force", "withdrawn")
    def withdraw(self, actor: User, price: Price) -> None:
        price_withdraw(actor=actor, price=price)

    def save_model(self, request: HttpRequest, obj: Price, form: Any, change: bool) -> None:
        saved, _ = price_publish(actor=operator(request), **form.cleaned_data)
        obj.pk, obj.valid_from = saved.pk, saved.valid_from
