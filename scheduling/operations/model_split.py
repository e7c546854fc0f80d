"""Gives nodes that an earlier release sold as another GPU model their own, with all that was promised on them."""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import models, transaction
from django.db.models import Q

from accounts.audit import Actor
from accounts.relations import relation_set
from billing.contracts import commitment_record
from billing.ledger import LEDGER
from billing.metering import reservation_charge_set
from billing.models import Bundle, Commitment, CommitmentState
from catalogue.models import GpuModel, Price
from catalogue.products import model_for_product
from catalogue.saving import save_audited
from common.errors import Refusal
from common.locking import CAPACITY, lock
from common.previews import effect, named
from common.waking import wake
from scheduling.inventory.merged import installed_nodes, merged_products
from scheduling.models import (
    ENDED,
    Chain,
    Device,
    HeldDevice,
    Node,
    Order,
    OrderTemplate,
    Placement,
    Quota,
    Reservation,
)
from scheduling.models.supply import NodeGroup
from scheduling.reservations.promises import promises_kept
from scheduling.reservations.windows import whole_now


@transaction.atomic
def gpu_models_split(*, actor: Actor) -> None:
    """Says what it does with `effect`. Nodes that cannot change yet stay as they are, for a later call."""
    lock(CAPACITY, LEDGER)
    groups: dict[tuple[GpuModel, str], list[Node]] = defaultdict(list)
    for each in merged_products():
        name = model_for_product(each.product, each.memory_mib).name
        alike = {"gpu_model": each.sold_as, "product": each.product, "gpu_memory_mib": each.memory_mib}
        groups[each.sold_as, name] += (
            installed_nodes().filter(**alike).select_related("pool").defer("pool__kubeconfig")
        )
    unheard = installed_nodes().filter(product="", gpu_model__in=[old for old, _ in groups])
    if unheard := unheard.order_by("name"):
        message = (
            f"These nodes have not reported since the upgrade: {named(unheard)}. Start Berth, or retire them."
        )
        raise Refusal("not_reported", message, status=409)
    with promises_kept():
        # The most numerous go last, so that it is they that inherit a model which is left without other nodes.
        for (old, _), nodes in sorted(groups.items(), key=lambda item: (len(item[1]), item[0][1])):
            new = model_for_product(nodes[0].product, nodes[0].gpu_memory_mib, old.vendor)
            split = Split(actor, old, new, {node.pk: node for node in nodes}, whole_now())
            if new.pk is None and not split.has_other_nodes():
                split.rename()
            else:
                split.move()
    wake("scheduling.tasks.cycle")


@dataclass
class Split:
    actor: Actor
    old: GpuModel
    new: GpuModel  # unsaved, unless the catalogue has it already
    nodes: dict[int, Node]  # those that are to change
    now: datetime

    def has_other_nodes(self) -> bool:
        """A pool that is scaled to nothing may grow nodes of the old model."""
        groups = NodeGroup.objects.filter(gpu_model=self.old).exclude(pool__nodes__in=self.nodes.keys())
        return self._others().exists() or groups.exists()

    def rename(self) -> None:
        """The row is the same, so whatever refers to it is as it was."""
        old, name = self.old, self.old.name
        old.name, old.memory_mib = self.new.name, self.new.memory_mib
        old.products = list(dict.fromkeys([*old.products, name]))
        save_audited(old, self.actor)
        Node.objects.filter(gpu_model=old).update(gpu_model=old)  # Each process reads these nodes again.
        for order in Order.objects.exclude(state__in=ENDED).naming(name):
            order.gpu_models = sorted(_renamed(order.gpu_models, name, old.name, "gpu_models"))
            order.save(update_fields=["gpu_models"])
        _bodies_rename(name, old.name)
        kept = "It keeps its prices, quotas, contracts, reservations and orders."
        effect(f"{name} is now called {old.name}, on {named(sorted(map(str, self.nodes.values())))}. {kept}")
        effect(f"In estate files and scripts, {name} means {old.name} until there is such a model again.")

    def move(self) -> None:
        while obstacle := next(self._obstacles(), None):
            staying, why = obstacle
            names = named(self.nodes.pop(pk) for pk in sorted(staying))
            effect(f"These stay {self.old}: {names}. {why} Run this again afterwards.", warning=True)
        if not self.nodes:
            return
        old, new = self.old, self.new
        save_audited(new, self.actor)
        effect(f"These are now {new}, not {old}: {named(sorted(map(str, self.nodes.values())))}.")
        self._copy_terms()
        commitments = list(self._commitments().filter(site__in=self._sites() - self._sites_left()))
        runs = [run.pk for run in self._runs() if run.node_ids & self.nodes.keys()]
        holds = [row for row, nodes in self._holds().items() if nodes & self.nodes.keys()]
        has_none_left = not self.has_other_nodes()
        pools = {node.pool_id for node in self.nodes.values()} - set(
            self._others().values_list("pool", flat=True)
        )
        for group in NodeGroup.objects.filter(gpu_model=old, pool__in=pools):
            group.gpu_model = new
            save_audited(group, self.actor)
        Node.objects.filter(pk__in=self.nodes).update(gpu_model=new)
        Placement.objects.filter(pk__in=runs).update(gpu_model=new)
        for commitment in commitments:
            commitment.gpu_model = new
            commitment_record(actor=self.actor, commitment=commitment, now=self.now)
            effect(f"The commitment {commitment} of {commitment.owner} is now for {new}, at the same rate.")
        for reservation in holds:
            self._move_reservation(reservation)
        # Whoever asked for the old model was offered both kinds of card.
        for order in Order.objects.exclude(state__in=ENDED).filter(reservation=None).naming(old.name):
            order.gpu_models, order.gpu_model = sorted({*order.model_names, new.name}), None
            order.save(update_fields=["gpu_model", "gpu_models"])
        if has_none_left:
            _bodies_rename(old.name, new.name)

    def _copy_terms(self) -> None:
        old, new = self.old, self.new
        for service in old.services.all():
            relation_set(
                actor=self.actor, row=service, name="gpu_models", related=[*service.gpu_models.all(), new]
            )
        effect(f"Export the estate again: an older file does not offer {new} in its services.", warning=True)
        has = {price.scope for price in new.prices.all()}
        copied = 0
        for price in [*old.prices.in_force(self.now), *old.prices.filter(valid_from__gt=self.now)]:
            twin = _twin(price, new)
            twin.valid_from = max(price.valid_from, self.now)
            copied += twin.scope not in has and save_audited(twin, self.actor)
        effect(f"{new} gets {copied:,} of the prices of {old}.")
        scope = ("organisation_id", "project_id", "per_user", "user_id")
        limited = set(Quota.objects.filter(gpu_model=new).values_list(*scope))
        for quota in Quota.objects.filter(gpu_model=old):
            if tuple(getattr(quota, name) for name in scope) not in limited:
                save_audited(_twin(quota, new), self.actor)
                effect(f"The quota {quota} now holds for {new} too, beside {old}.", warning=True)

    def _move_reservation(self, row: Reservation) -> None:
        row.gpu_model = self.new
        row.save(update_fields=["gpu_model"])
        row.orders.exclude(state__in=ENDED).update(gpu_model=self.new, gpu_models=[])
        if row.charged:
            terms = ("project", "site", "gpu_model", "gpus", "starts_at", "ends_at")
            reservation_charge_set(
                reservation_id=row.pk,
                commitment=Commitment.objects.filter(pk=row.commitment_id or 0).first(),
                now=self.now,
                **{name: getattr(row, name) for name in terms},
            )
        effect(f"{row} of {row.project} keeps its cards, as {self.new}.")

    def _obstacles(self) -> Iterator[tuple[set[int], str]]:
        """Nodes that something needs to be of the old model, and why. It is asked again once they are set aside."""
        moving, left = self.nodes.keys(), self._sites_left()
        uses: list[tuple[Placement | Reservation, set[int], str]] = [
            *((run, set(run.node_ids), str(run.order)) for run in self._runs()),
            *((row, nodes, str(row)) for row, nodes in self._holds().items()),
        ]
        for use, nodes, name in uses:
            if not (own := nodes & moving):
                continue
            if nodes - own:
                yield own, f"{name} has both kinds of card until it ends."
            if use.commitment_id and self.nodes[min(own)].pool.site_id in left:
                yield (
                    own,
                    f"{name} draws on a commitment, which stays with the site's other cards, until it ends.",
                )
        for site in self._sites() & left:
            promised = sum(
                row.gpus for row in self._commitments().filter(site=site, state=CommitmentState.APPROVED)
            )
            if (
                promised
                > Device.objects.filter(present=True, node__in=self._others().filter(pool__site=site)).count()
            ):
                here = {pk for pk, node in self.nodes.items() if node.pool.site_id == site}
                yield (
                    here,
                    f"The site's commitments of {promised:,} GPUs need them until one ends or is made smaller.",
                )
        if (
            moving
            and not left
            and (bundle := Bundle.objects.filter(gpu_model=self.old, ends_at__gt=self.now).first())
        ):
            yield set(moving), f"The bundle {bundle} of {bundle.owner} needs such cards until it expires."

    def _others(self) -> models.QuerySet[Node]:
        return installed_nodes().filter(gpu_model=self.old).exclude(pk__in=self.nodes)

    def _sites(self) -> set[int]:
        return {node.pool.site_id for node in self.nodes.values()}

    def _sites_left(self) -> set[int]:
        return set(self._others().values_list("pool__site", flat=True))

    def _commitments(self) -> models.QuerySet[Commitment]:
        is_open = Q(state__in=(CommitmentState.APPROVED, CommitmentState.REQUESTED), ends_at__gt=self.now)
        return Commitment.objects.filter(is_open, gpu_model=self.old)

    def _runs(self) -> models.QuerySet[Placement]:
        return (
            Placement.objects.live().filter(gpu_model=self.old).select_related("order").defer("explanation")
        )

    def _holds(self) -> dict[Reservation, set[int]]:
        rows = Reservation.objects.holding().filter(gpu_model=self.old, ends_at__gt=self.now).in_bulk()
        nodes = defaultdict(set)
        for pk, node in HeldDevice.objects.filter(reservation__in=rows).values_list(
            "reservation", "device__node"
        ):
            nodes[rows[pk]].add(node)
        return nodes


def _twin(row: Price | Quota, model: GpuModel) -> Any:
    twin = copy(row)
    twin.pk, twin.gpu_model, twin._state.adding = None, model, True
    return twin


def _bodies_rename(old: str, new: str) -> None:
    """In what is ordered again later: templates, and so schedules, and chains."""
    for rows in (OrderTemplate.objects.all(), Chain.objects.all()):
        for pk, body in list(rows.filter(body__icontains=old).values_list("pk", "body")):
            rows.filter(pk=pk).update(body=_renamed(body, old, new))


def _renamed(value: Any, old: str, new: str, key: str = "") -> Any:
    if isinstance(value, dict) and key not in ("env", "cost_tags"):
        return {name: _renamed(each, old, new, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_renamed(each, old, new, key) for each in value]
    return new if key in ("gpu_model", "gpu_models") and str(value).casefold() == old.casefold() else value
