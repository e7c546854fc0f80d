"""Operators' pages for the fleet's map, a pool and a node."""

from itertools import groupby
from operator import attrgetter

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from accounts.models import AuditEvent
from catalogue.models import GpuModel
from portal.fleet.filters import SHOW_CHOICES, NodeFilter
from portal.web.guards import PageRequest, operator_required
from portal.web.paging import paginate
from scheduling.inventory.impact import volumes_on, work_on
from scheduling.inventory.use import Totals, cards_of, fleet_pools, node_uses, pool_uses
from scheduling.models import Device, Lifecycle, Node, Pool, Reservation, TelemetrySource
from scheduling.operations import equipment

RECENT = 10
NODES_A_PAGE = 32


@operator_required
def fleet(request: PageRequest) -> HttpResponse:
    pools = list(fleet_pools())
    uses = pool_uses(pool for pool in pools if pool.lifecycle != Lifecycle.RETIRED)
    context = {
        "sites": [(site, list(theirs)) for site, theirs in groupby(uses, attrgetter("pool.site"))],
        "totals": Totals.of(node for use in uses for node in use.nodes),
        "retired": [pool for pool in pools if pool.lifecycle == Lifecycle.RETIRED],
    }
    return render(request, "operators/fleet.html", context)


def _node_list(request: PageRequest, scope: Q) -> dict[str, object]:
    nodes = Node.objects.filter(scope).select_related("pool").defer("details", "pool__kubeconfig")
    narrowed = NodeFilter(request.GET, nodes.order_by("pool_id", "rack", "name"))
    page = paginate(request, narrowed.qs if narrowed.is_valid() else [], NODES_A_PAGE)
    uses = node_uses(list(page))
    cards = cards_of(uses)
    return {
        "page": page,
        "rows": [(use, cards[use.node.pk]) for use in uses],
        "show_choices": SHOW_CHOICES,
        "gpu_models": GpuModel.objects.filter(pk__in=Node.objects.filter(scope).values("gpu_model")),
        "is_narrowed": any(request.GET.get(name) for name in narrowed.filters),
        "node_operations": equipment.operations_for(Node),
    }


def _offered(target: Pool | Node | Device) -> list[equipment.Operation]:
    return [one for one in equipment.operations_for(type(target)) if one.would_change(target)]


@operator_required
def nodes(request: PageRequest) -> HttpResponse:
    return render(request, "operators/nodes.html", _node_list(request, Q()))


@operator_required
def pool(request: PageRequest, slug: str) -> HttpResponse:
    shown = get_object_or_404(fleet_pools(), slug=slug)
    context = {"pool": shown, "use": pool_uses([shown])[0], "operations": _offered(shown)}
    context["source"] = TelemetrySource.objects.filter(pool=shown).first()
    return render(request, "operators/pool.html", context | _node_list(request, Q(pool=shown)))


@operator_required
def node(request: PageRequest, pk: int) -> HttpResponse:
    shown = get_object_or_404(Node.objects.select_related("pool__site").defer("pool__kubeconfig"), pk=pk)
    uses, now = node_uses([shown]), timezone.now()
    reservations = Reservation.objects.holding().filter(held__device__node=shown, ends_at__gt=now).distinct()
    context = {
        "node": shown,
        "use": uses[0],
        "cards": cards_of(uses)[pk],
        "operations": _offered(shown),
        "runs": work_on([shown]),
        "volumes": volumes_on([shown]),
        "holds": reservations.select_related("project__organisation")[:RECENT],
        "windows": shown.maintenance_windows.filter(ends_at__gt=now)[:RECENT],
        "changes": AuditEvent.objects.filter(object_type="node", object_id=str(pk)).defer("before", "after")[
            :RECENT
        ],
    }
    return render(request, "operators/node.html", context)
