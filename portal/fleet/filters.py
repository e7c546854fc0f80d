"""Narrowing the nodes and the queue, on their pages and over REST."""

import django_filters as filters
from django.db.models import Exists, OuterRef, Q, QuerySet

from catalogue.models import Plan
from portal.web.api.filtering import ProjectFilter
from scheduling.models import Allocation, Device, Health, Lifecycle, Node, Order
from scheduling.models.orders import OrderQuerySet

IN_USE = Q(Exists(Allocation.objects.filter(device__node=OuterRef("pk")))) | Q(foreign_gpus__gt=0)
FAILED_CARD = Exists(Device.objects.filter(node=OuterRef("pk"), present=True, health=Health.UNHEALTHY))
RETIRED = Q(lifecycle=Lifecycle.RETIRED)
SHOWN = {
    "in_use": ("In use", IN_USE),
    "idle": ("Without GPU work", ~IN_USE & ~RETIRED),
    "unhealthy": (
        "Unhealthy",
        (Q(health=Health.UNHEALTHY) | Q(quarantined=True) | Q(FAILED_CARD)) & ~RETIRED,
    ),
    "closed": (
        "Closed to new work",
        (~Q(lifecycle=Lifecycle.ACTIVE) | Q(cordoned=True) | ~Q(unschedulable="")) & ~RETIRED,
    ),
    "retired": ("Retired", RETIRED),
}
SHOW_CHOICES = [(name, label) for name, (label, _) in SHOWN.items()]


class NodeFilter(filters.FilterSet):
    q = filters.CharFilter(
        method="search", max_length=200, help_text="Part of a name, or a rack, fabric or clique."
    )
    show = filters.ChoiceFilter(
        choices=SHOW_CHOICES, method="only", help_text="Left out, all but the retired."
    )
    site = filters.CharFilter("pool__site__slug")
    pool = filters.CharFilter("pool__slug")
    gpu_model = filters.CharFilter("gpu_model__name")

    class Meta:
        model = Node
        fields: list[str] = []

    def filter_queryset(self, queryset: QuerySet[Node]) -> QuerySet[Node]:
        return super().filter_queryset(queryset if self.data.get("show") else queryset.exclude(RETIRED))

    def search(self, nodes: QuerySet[Node], name: str, text: str) -> QuerySet[Node]:
        return nodes.filter(
            Q(name__icontains=text) | Q(rack__iexact=text) | Q(fabric__iexact=text) | Q(clique__iexact=text)
        )

    def only(self, nodes: QuerySet[Node], name: str, which: str) -> QuerySet[Node]:
        return nodes.filter(SHOWN[which][1])


class QueueFilter(filters.FilterSet):
    reason = filters.CharFilter(method="because", max_length=50, help_text="A reason's code.")
    organisation = filters.CharFilter("project__organisation__slug")
    project = ProjectFilter()
    gpu_model = filters.CharFilter(method="naming", help_text="Also orders that list it among several.")
    plan = filters.ChoiceFilter(choices=Plan.choices)

    class Meta:
        model = Order
        fields: list[str] = []

    def naming(self, orders: OrderQuerySet, name: str, model: str) -> OrderQuerySet:
        return orders.naming(model)

    def because(self, orders: QuerySet[Order], name: str, code: str) -> QuerySet[Order]:
        return orders.filter(reason__code=code)
