"""Narrowing a list of orders, on its page and over REST."""

import django_filters as filters
from django.db.models import Q

from accounts.models import User
from catalogue.models import Kind, Plan
from portal.web.api.filtering import IdFilter, ProjectFilter, TimeFilter
from scheduling.models import ENDED, LIVE, Order, State
from scheduling.models.orders import OrderQuerySet

GROUPS = {"live": LIVE, "ended": ENDED}


class StatesFilter(filters.BaseInFilter, filters.ChoiceFilter):
    def filter(self, orders: OrderQuerySet, value: list[str]) -> OrderQuerySet:
        states = [state for name in value or () for state in GROUPS.get(name, [name])]
        return orders.filter(state__in=states) if states else orders


class OrderFilter(filters.FilterSet):
    q = filters.CharFilter(method="search", max_length=200, help_text="An id, part of a name, or a username.")
    state = StatesFilter(
        choices=[("live", "Not ended"), ("ended", "Ended"), *State.choices],
        help_text="States, or the groups `live` and `ended`.",
    )
    project = ProjectFilter()
    service = filters.CharFilter("service__slug")
    kind = filters.ChoiceFilter(choices=Kind.choices)
    plan = filters.ChoiceFilter(choices=Plan.choices)
    created_by = filters.CharFilter("created_by__username")
    image = filters.CharFilter(lookup_expr="startswith", help_text="The start of its name.")
    sweep = filters.UUIDFilter()
    chain = IdFilter()
    reservation = IdFilter()
    created_after = TimeFilter("created_at", "gte")
    created_before = TimeFilter("created_at", "lt")
    live_since = TimeFilter(method="since", help_text="Not ended, or ended after this time.")
    restorable = filters.BooleanFilter(
        method="can_be_restored", help_text="Ended volumes whose data is kept."
    )

    class Meta:
        model = Order
        fields: list[str] = []

    def search(self, orders: OrderQuerySet, name: str, text: str) -> OrderQuerySet:
        number = text.removeprefix("#")
        by_id = Q(pk=int(number)) if number.isdecimal() else Q()
        named = list(User.objects.filter(username=text).values_list("pk", flat=True))
        return orders.filter(by_id | Q(name__icontains=text) | Q(created_by__in=named))

    def can_be_restored(self, orders: OrderQuerySet, name: str, wanted: bool) -> OrderQuerySet:
        return orders.restorable() if wanted else orders.exclude(pk__in=Order.objects.restorable())

    def since(self, orders: OrderQuerySet, name: str, moment: object) -> OrderQuerySet:
        return orders.filter(Q(state__in=LIVE) | Q(ended_at__gte=moment))
