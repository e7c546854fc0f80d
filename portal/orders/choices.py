"""The order form's kinds of field, and the labels of its choices."""

from collections.abc import Iterable

from django import forms
from django.utils.html import format_html, format_html_join

from catalogue.models import Plan
from portal.web.tags.berth import rate
from scheduling.models import Order
from scheduling.orders.eligibility import Offer

Choices = list[tuple[str, str]]


def cards_field(label: str) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, widget=forms.RadioSelect)


def amount_field(label: str, help_text: str = "") -> forms.DecimalField:
    return forms.DecimalField(label=label, required=False, min_value=0, max_value=10**6, help_text=help_text)


def count_field(label: str, help_text: str = "") -> forms.IntegerField:
    return forms.IntegerField(label=label, required=False, min_value=0, help_text=help_text)


def mount_field(what: str, example: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": f"Not mounted; or a path such as {example}"})
    return forms.CharField(label=f"Mount {what}", required=False, widget=widget)


def card(title: object, *notes: str) -> str:
    lines = format_html_join("", '<span class="choice-note">{}</span>', ((note,) for note in notes if note))
    return format_html('<span class="fw-medium">{}</span>{}', title, lines)


def name_of(field: str, value: str) -> str:
    if field == "plan" and value in Plan.values:
        return str(Plan(value).label)
    return f"{field.capitalize()} {value[:100]}" if field in ("reservation", "network") else value[:100]


def with_any(cards: dict[str, str], label: str, *, always: bool = False, of: str = "") -> Choices:
    anything = [("", card(label, f"Cheapest {of}that can start"))] if always or len(cards) > 1 else []
    return [*anything, *cards.items()]


def lowest_price(among: Iterable[Offer]) -> str:
    prices = {offer.price for offer in among if offer.gpu_model and offer.price is not None}
    return f"{'From ' if len(prices) > 1 else ''}{rate(min(prices))} a GPU-hour" if prices else ""


def located(order: Order) -> str:
    pool = order.placement and order.placement.pool
    return f"{order}, in pool {pool} at {pool.site.name}" if pool else str(order)
