"""AMD Instinct: what its device plugin, node labeller and device metrics exporter publish."""

import re
from fractions import Fraction

from catalogue.hardware import KnownModels
from catalogue.vendors.interface import (
    WHOLE_CARD,
    Exporter,
    Gpus,
    Labels,
    Metric,
    Resources,
    Vendor,
    number_in,
)
from common.units import WHOLE

PREFIX = "amd.com/"
GPU = "amd.com/gpu"
MODE = "amd.com/compute-memory-partition"
WHOLE_MODE = "spx"
MAX_CARDS = 8  # of one baseboard


def _label(labels: Labels, kind: str) -> str:
    return labels.get(f"{GPU}.{kind}") or labels.get(f"beta.{GPU}.{kind}", "")


def read_node(labels: Labels, advertised: Resources, known: KnownModels) -> Gpus:
    # Where cards differ, the labeller writes a label for each value, with their number.
    if sum(label.startswith(f"{GPU}.device-id.") for label in labels) > 1:
        return Gpus(
            problem="It has GPUs of more than one model, and the device plugin hands out any of them."
        )
    product = known.product_of("amd", _label(labels, "product-name"), _label(labels, "device-id").lower())
    if not product:
        return Gpus(
            problem=f"It has GPUs but no {GPU}.product-name label: run AMD's node labeller."
            * bool(advertised)
        )
    mode = (labels.get(MODE) or _label(labels, "compute-memory-partition")).lower()
    modes = {mode if name == GPU else name.removeprefix(PREFIX): name for name in advertised}
    are_whole = all(each.startswith(WHOLE_MODE) or not each for each in modes)
    # Of a partitioned card, the labeller may give the memory of the card or of one partition.
    vram = re.fullmatch(r"([0-9]{1,5})G", _label(labels, "vram")) if are_whole else None
    gpus = Gpus(product, int(vram[1]) * 1024 if vram else 0)
    problem = _why_uncountable(labels, advertised, known, product, mode)
    for each, resource in sorted(modes.items(), reverse=True):
        problem = problem or _add(gpus, known, each, resource, advertised[resource])
    return Gpus(product, problem=problem) if problem else gpus


def _why_uncountable(
    labels: Labels, advertised: Resources, known: KnownModels, product: str, mode: str
) -> str:
    """`amd.com/gpu` counts partitions, so it says nothing until the mode is known."""
    if GPU not in advertised:
        return ""
    if len(advertised) > 1:
        return f"It advertises its GPUs both as {GPU} and by partition. Wait for the kubelet to drop the old name."
    spec = known.identify(product)
    if spec is None or not spec.partitions or (mode and not mode.startswith(WHOLE_MODE)):
        return ""
    is_cut = 0 < number_in(labels, f"{GPU}.cu-count") <= spec.compute_units // 2
    if is_cut or (not mode and advertised[GPU] > MAX_CARDS):
        return (
            f"Its {advertised[GPU]} of {GPU} are partitions, and no label says of which kind."
            " Run AMD's node labeller with -compute-memory-partition."
        )
    return ""


def _add(gpus: Gpus, known: KnownModels, mode: str, resource: str, amount: int) -> str:
    if not mode or mode.startswith(WHOLE_MODE):
        if "whole" in gpus.resources:
            return "It advertises whole GPUs in two memory modes. Set all of them to one."
        gpus.offer("whole", resource, 1, [WHOLE_CARD] * amount)
        return ""
    partition = known.partitions(gpus.product).get(mode)
    if partition is None:
        return (
            f"Its partition mode, {mode}, is not one that Berth knows for {gpus.product}, so its cards cannot be"
            " counted. Add it to the partitions of the GPU model."
        )
    count, left_over = divmod(amount, partition.per_card)
    if left_over:
        return f"It advertises {amount} of {resource}, and in {mode} each card has {partition.per_card}."
    gpus.offer(mode, resource, Fraction(partition.share, WHOLE), [((mode,) * partition.per_card, 0)] * count)
    return ""


VENDOR = Vendor(
    slug="amd",
    name="AMD",
    resource=GPU,
    resources="amd[.]com/(gpu|[a-z]px_nps[0-9]+)",
    read_node=read_node,
    partition_resource=PREFIX + "{}",
    images=r"(?<![a-z])rocm(?![a-z])",
    link="xGMI",
    visibility_variable="AMD_VISIBLE_DEVICES",
    exporter=Exporter(
        name="AMD's device metrics exporter",
        metrics={
            "gpu_gfx_activity": Metric.COMPUTE,
            "gpu_umc_activity": Metric.TRAFFIC,
            "gpu_used_vram": Metric.MEMORY_USED,
            "gpu_power_usage": Metric.POWER,
            "gpu_ecc_uncorrect_total": Metric.ECC,
            "gpu_health": Metric.HEALTHY,
        },
        card_labels=("serial_number",),
        index_label="gpu_id",
        partition_label="gpu_partition_id",
        prefixes=("", "amd_"),
        optional=frozenset({Metric.HEALTHY}),
        advice="Add them to the Fields of the exporter's configuration.",
    ),
)
