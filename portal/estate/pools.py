"""Applies pools and their nodes."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError

from accounts.audit import audit_record, audit_state
from accounts.models import Organisation
from catalogue.hardware import BUILT_IN
from catalogue.models import GpuModel, Site
from catalogue.products import gpu_model_for, known_models
from common.errors import invalid
from common.units import to_mib, to_thousandths
from portal.estate import ranges, schema
from portal.estate.changes import Application, Change, assign, at, require
from portal.estate.connections import autoscaling_apply, kubeconfig_named, redfish_apply, telemetry_apply
from portal.estate.describe import describe
from portal.estate.document import read_text
from portal.estate.problems import Place, refused
from portal.estate.validation import validated
from scheduling.backends.baremetal.availability import NO_AGENT
from scheduling.backends.kubernetes.kubeconfigs import NO_CREDENTIALS
from scheduling.backends.registry import options_of
from scheduling.inventory import topology
from scheduling.inventory.identifying import is_merged
from scheduling.inventory.impact import work_on
from scheduling.inventory.reports import CardReport, NodeReport, nodes_record
from scheduling.models import Lifecycle, Node, Pool
from scheduling.models.capabilities import CAPABILITIES
from scheduling.operations.equipment import equipment_set, node_report, pool_save, require_free_cards
from scheduling.planning.replay.table import TraceError
from scheduling.planning.replay.trace import parse_nodes
from scheduling.reservations.promises import promises_kept

NAMED = 10


def pools_apply(run: Application, estate: schema.Estate) -> None:
    priced = {price.gpu_model for price in estate.prices}
    for index, entry in enumerate(estate.pools):
        place = ("pools", index)
        pool = _pool(run, place, entry)
        if pool.can.cluster and (entry.nodes or entry.nodes_file):
            key = "nodes" if entry.nodes else "nodes_file"
            raise refused((*place, key), "A Kubernetes pool reads its nodes from its cluster.")
        if entry.telemetry:
            telemetry_apply(run, (*place, "telemetry"), entry.telemetry, pool)
        if entry.gives("autoscaling"):
            autoscaling_apply(run, (*place, "autoscaling"), entry.autoscaling, pool)
        _Nodes(run, pool, priced).apply(place, entry)


def _pool(run: Application, place: Place, entry: schema.Pool) -> Pool:
    pool, values = run.row_for(place, Pool, entry.slug), entry.plain()
    if not pool.pk:
        require(entry, place, "site", "backend")
    if entry.gives("site"):
        values["site"] = run.find((*place, "site"), Site, entry.site)
    if entry.gives("dedicated_to"):
        owner = entry.dedicated_to
        values["dedicated_to"] = owner and run.find((*place, "dedicated_to"), Organisation, owner)
    values |= _backend_values(run, place, entry, pool, values.get("backend", pool.backend))
    replaced = pool.kubeconfig and values.get("kubeconfig") not in (None, "", pool.kubeconfig)
    if pool.pk and values.get("lifecycle") not in (None, Lifecycle.ACTIVE, pool.lifecycle):
        _note_work(run, [pool], f"the pool {pool}, which leaves service")
    with run.changing(place, pool):
        pool_save(actor=run.actor, pool=assign(pool, values))
    if replaced:
        run.record("update", pool, {"kubeconfig": (schema.WITHHELD, "replaced")})
    if pool.kubeconfig == NO_CREDENTIALS:
        run.notes.append(f"The pool {pool} runs nothing until it is given a kubeconfig.")
    return pool


def _backend_values(
    run: Application, place: Place, entry: schema.Pool, pool: Pool, backend: str
) -> dict[str, Any]:
    options, model = pool.options if backend == pool.backend else {}, options_of(backend)
    if model is None and entry.options:
        raise refused((*place, "options"), "A simulated pool has no options.")
    if model and entry.gives("options"):
        options = validated(model, entry.options, (*place, "options")).model_dump(exclude_unset=True)
    if not CAPABILITIES[backend].cluster:
        if entry.kubeconfig:
            raise refused((*place, "kubeconfig"), "Only a Kubernetes pool has this key.")
        return {"kubeconfig": "", "options": options}
    if not entry.kubeconfig:
        return {"options": options}
    kubeconfig = kubeconfig_named(run, place, entry.kubeconfig, pool.kubeconfig, options.get("context", ""))
    return {"options": options, "kubeconfig": kubeconfig}


def _note_work(run: Application, leaving: Sequence[Pool | Node], what: str) -> None:
    if leaving and (count := work_on(leaving).count()):
        named = ", ".join(str(placement.order) for placement in work_on(leaving)[:NAMED])
        run.notes.append(
            f"Running on {what}: {named}{f' and {count - NAMED:,} more' if count > NAMED else ''}."
        )


def _require_valid_settings(settings: dict[str, Any]) -> None:
    try:
        Node(**settings).clean_fields({field.name for field in Node._meta.fields} - settings.keys())
    except ValidationError as error:
        key, messages = next(iter(error.message_dict.items()))
        raise invalid(key, messages[0]) from error


class _Nodes:
    """A pool's nodes, written in one batch."""

    def __init__(self, run: Application, pool: Pool, priced: set[str]) -> None:
        self.run, self.pool, self.priced = run, pool, priced
        self.stored = self._load()
        self.reports: list[NodeReport] = []
        self.loses_hardware = False
        self.settings: dict[str, tuple[Place, schema.Node]] = {}
        self.models: dict[str, GpuModel] = {}

    def _load(self) -> dict[str, Node]:
        nodes = self.pool.nodes.select_related("gpu_model").prefetch_related("devices")
        return {node.name: node for node in nodes}

    def apply(self, place: Place, entry: schema.Pool) -> None:
        for index, node in enumerate(entry.nodes):
            self._add((*place, "nodes", index), node, listed_in_file=False)
        if entry.nodes_file:
            for node in self._read((*place, "nodes_file"), entry.nodes_file):
                self._add((*place, "nodes_file"), node, listed_in_file=True)
        if self.reports:
            with at((*place, "nodes")), promises_kept() if self.loses_hardware else nullcontext():
                nodes_record(pool=self.pool, reports=self.reports)
        if self.settings:
            self._finish()

    def _read(self, place: Place, name: str) -> Iterator[schema.Node]:
        try:
            listed = parse_nodes(name, read_text(self.run.path(place, name), place))
        except TraceError as error:
            raise refused(place, f"{error}.") from None
        for node in listed:
            keys = {"name": node.name, "gpus": node.gpus, "cpus": node.cpus / 1000}
            texts = {"gpu_model": node.model, "rack": node.rack, "clique": node.clique}
            named = {key: text for key, text in texts.items() if text}
            yield validated(schema.Node, keys | named | {"memory_gib": node.memory_mib / 1024}, place)

    def _add(self, place: Place, entry: schema.Node, *, listed_in_file: bool) -> None:
        try:
            names = ranges.expand(entry.name)
        except ValueError as error:
            raise refused((*place, "name"), str(error)) from None
        if len(self.settings) + len(names) > ranges.MAX_NODES:
            raise refused(place, f"The pool has more than the limit of {ranges.MAX_NODES:,} nodes.")
        hardware = self._hardware(place, entry, listed_in_file)
        links = self._links(place, entry)
        with at(place):
            _require_valid_settings(entry.plain())
        for name in names:
            self.run.once((*place, "name"), f"the node {name}", self.pool.pk)
            self.settings[name] = place, entry
            stored = self.stored.get(name)
            if not stored:
                require(entry, place, "gpus", "cpus", "memory_gib")
            elif not self.pool.can.simulated:
                continue  # its agent knows its hardware better
            blank = NodeReport(name, 0, 0, unschedulable="" if self.pool.can.simulated else NO_AGENT)
            report = replace(node_report(stored) if stored else blank, **hardware)
            if stored and self._waits_for_split(stored, entry):
                report = replace(report, product=node_report(stored).product)
            report = replace(report, cards=self._cards(place, entry, report, links))
            if report.cards and not report.product:
                require(entry, place, "gpu_model")
            if stored:
                with at(place):
                    self.loses_hardware |= bool(require_free_cards(stored, report))
            self.reports.append(report)

    def _waits_for_split(self, stored: Node, entry: schema.Node) -> bool:
        """The file names a product that an earlier release took for the node's model, which has its prices."""
        model = stored.gpu_model.name if stored.gpu_model else ""
        is_other = entry.gives("gpu_model") and self.models[entry.gpu_model].name not in (
            model,
            entry.gpu_model,
        )
        return is_other and is_merged(BUILT_IN, model, entry.gpu_model, 0)

    def _hardware(self, place: Place, entry: schema.Node, listed_in_file: bool) -> dict[str, Any]:
        hardware: dict[str, Any] = {}
        if entry.gives("cpus"):
            hardware["cpus"] = to_thousandths(entry.cpus)
        if entry.gives("memory_gib"):
            hardware["memory_mib"] = to_mib(entry.memory_gib)
        if entry.gives("gpu_model"):
            if entry.gpu_model not in self.models:
                self.models[entry.gpu_model] = self._model(place, entry.gpu_model, listed_in_file)
            hardware["product"] = self.models[entry.gpu_model].name
        return hardware

    def _model(self, place: Place, product: str, listed_in_file: bool) -> GpuModel:
        """An inventory, or a node together with a price, introduces a model. A lone name is a slip."""
        known = GpuModel.objects.all()
        if not (listed_in_file or known_models().identify(product) or product in self.priced):
            return self.run.gpu_model((*place, "gpu_model"), product)
        before = list(known)
        model = gpu_model_for(product)
        if model not in before:
            audit_record(actor=self.run.actor, action="create", target=model)
            self.run.record("create", model)
        return model

    def _links(self, place: Place, entry: schema.Node) -> dict[str, dict[int, int | None]]:
        """For `nvlink` and `socket`, if the entry gives them, the group of each card."""
        if entry.gives("topology_file"):
            place = (*place, "topology_file")
            if entry.gives("nvlink") or entry.gives("sockets"):
                raise refused(place, "Give either this, or nvlink and sockets.")
            try:
                found = topology.parse(read_text(self.run.path(place, entry.topology_file), place))
            except topology.TopologyError as error:
                raise refused(place, str(error)) from None
            if entry.gives("gpus") and len(found) != entry.gpus:
                raise refused(place, f"It shows {len(found)} GPUs, and the node has {entry.gpus}.")
            return {
                link: {n: getattr(card, link) for n, card in enumerate(found)} for link in found[0]._fields
            }
        links: dict[str, dict[int, int | None]] = {}
        for key, link in (("nvlink", "nvlink"), ("sockets", "socket")):
            if entry.gives(key):
                groups = getattr(entry, key)
                links[link] = {card: number for number, group in enumerate(groups) for card in group}
                if len(links[link]) < sum(map(len, groups)):
                    raise refused((*place, key), "Duplicate: a card is listed twice.")
        return links

    def _cards(
        self, place: Place, entry: schema.Node, report: NodeReport, links: dict[str, dict[int, Any]]
    ) -> tuple[CardReport, ...]:
        count = entry.gpus if entry.gives("gpus") else len(report.cards)
        if any(card >= count for groups in links.values() for card in groups):
            raise refused(place, f"Its topology names a card that it lacks: its {count} are numbered from 0.")
        cards = [*report.cards[:count], *map(CardReport, range(len(report.cards), count))]
        wiring: list[dict[str, Any]] = [
            {link: groups.get(card.index) for link, groups in links.items()} for card in cards
        ]
        return tuple(replace(card, **wired) for card, wired in zip(cards, wiring, strict=True))

    def _finish(self) -> None:
        """Sets what is the operator's, then audits and lists what differs."""
        created: list[list[str]] = []
        current, leaving = self._load(), []
        for name, (place, entry) in self.settings.items():
            node, stored = current[name], self.stored.get(name)
            with at(place):
                equipment_set(actor=self.run.actor, target=node, values=entry.plain())
            if entry.redfish:
                redfish_apply(self.run, (*place, "redfish"), entry.redfish, node)
            if not stored:
                audit_record(actor=self.run.actor, action="create", target=node)
                if not created or not ranges.follows(created[-1][-1], name):
                    created.append([])
                created[-1].append(name)
                continue
            if node.lifecycle not in (Lifecycle.ACTIVE, stored.lifecycle):
                leaving.append(node)
            before, after = describe(stored), describe(node)
            if differences := {key: (before[key], after[key]) for key in after if before[key] != after[key]}:
                audit_record(actor=self.run.actor, action="update", target=node, before=audit_state(stored))
                self.run.record("update", node, differences)
        _note_work(self.run, leaving, f"the nodes of {self.pool} that leave service")
        self.run.changes += [Change("create", "node", ranges.collapse(names)) for names in created]
