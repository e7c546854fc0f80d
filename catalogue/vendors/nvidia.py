"""NVIDIA: what its device plugin, DRA driver, GPU feature discovery, KubeVirt's plugin and dcgm-exporter publish."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction

from catalogue.hardware import KnownModels
from catalogue.partitions import Partition
from catalogue.vendors.interface import (
    WHOLE_CARD,
    Dra,
    DraDevice,
    Exporter,
    Gpus,
    Labels,
    Metric,
    Resources,
    Vendor,
    number_in,
)
from common.units import WHOLE

PREFIX = "nvidia.com/"
GPU = "nvidia.com/gpu"
MIG = "nvidia.com/mig-"
SHARED = ".shared"
# KubeVirt's device plugin names the resource after the PCI device, as GH100_H100_SXM5_80GB, or the vGPU type.
FOR_VMS = re.compile(rf"{PREFIX}[A-Z].*")
VGPU = re.compile(r"-(?P<gib>[0-9]{1,3})[ABCQ]$")  # as in NVIDIA_A10-12Q, or in a guest NVIDIA A10-12Q
SLICE = re.compile(r"[1-9]g\.[0-9]+gb([-+.][a-z.]+)?")

DRA_NAME = re.compile(r"gpu-(?P<minor>[0-9]{1,3})(-mig-.*)?")
# The driver publishes nothing about NVLink. These come only on boards that link every card to every other.
FULLY_LINKED = re.compile(r"(?!.*(PCIe|NVL|GH200)).*\b(HBM3|A[18]00-SXM4|H800|H200?|G?B[23]00)\b")


class _MismatchError(Exception):
    pass


def read_node(labels: Labels, advertised: Resources, known: KnownModels) -> Gpus:
    for_vms = {name: count for name, count in advertised.items() if FOR_VMS.fullmatch(name)}
    # After a change of mode, a node still lists the resources of its earlier one for a while.
    config = labels.get(f"{GPU}.workload.config", "")
    if config.startswith("vm-") or (for_vms and not config and advertised.keys() == for_vms.keys()):
        return _for_vms(labels, for_vms, virtual=config == "vm-vgpu")
    product, _, single = labels.get(f"{GPU}.product", "").removesuffix("-SHARED").partition("-MIG-")
    if not product and advertised.keys() - for_vms.keys():
        return Gpus(problem=f"It has GPUs but no {GPU}.product label: run GPU feature discovery.")
    memory_mib = 0 if single else number_in(labels, f"{GPU}.memory")
    gpus = Gpus(product, memory_mib, cuda_version=_cuda_version(labels))
    partitions = known.partitions(product, memory_mib)
    try:
        if single:
            _add_uniform_slices(gpus, labels, advertised, partitions, single.replace(".me", "+me"))
        else:
            _add_cards(gpus, labels, advertised)
            _add_mixed_slices(gpus, labels, advertised, partitions)
    except _MismatchError as error:
        return Gpus(product, memory_mib, problem=str(error), cuda_version=gpus.cuda_version)
    return gpus


def _for_vms(labels: Labels, advertised: Resources, *, virtual: bool) -> Gpus:
    """A node has one model, so of several types it offers the most numerous. Each vGPU counts as a card."""
    if not advertised:
        return Gpus(problem="It is set up for virtual machines, and offers them no GPU.")
    resource = max(advertised, key=lambda name: (bool(VGPU.search(name)) == virtual, advertised[name], name))
    product, memory_mib = resource.removeprefix(PREFIX), number_in(labels, f"{GPU}.memory")
    if vgpu := VGPU.search(product):
        memory_mib = int(vgpu["gib"]) * 1024
    else:
        product = labels.get(f"{GPU}.product", product)
    gpus = Gpus(product, memory_mib, mode="vms")
    gpus.offer("whole", resource, 1, [WHOLE_CARD] * advertised[resource])
    return gpus


def _devices(labels: Labels, resource: str, amount: int, labelled: int) -> tuple[int, int]:
    """The real cards or slices behind a resource, and how often each is advertised. `labelled` is 0 if unknown."""
    base = resource.removesuffix(SHARED)
    replicas = number_in(labels, f"{base}.replicas") or 1
    is_shared = resource != base or labels.get(f"{base}.product", "").endswith("-SHARED")
    # Fewer than its labels count is a node that has lost a card. More would be cards that are not there.
    if amount % replicas == 0 and (
        amount // replicas <= labelled if labelled else replicas > 1 or not is_shared
    ):
        return amount // replicas, replicas
    if is_shared and labelled and amount % labelled == 0:
        return labelled, amount // labelled
    raise _MismatchError(
        f"It advertises {amount} of {resource}, which does not fit its labels count={labelled or 'none'} and"
        f" replicas={replicas}. Give GPU feature discovery and the device plugin the same configuration."
    )


def _add_cards(gpus: Gpus, labels: Labels, advertised: Resources) -> None:
    labelled, shared = number_in(labels, f"{GPU}.count"), advertised.get(GPU + SHARED, 0)
    if amount := advertised.get(GPU, 0):
        # Beside a renamed resource, the labels about sharing are that one's.
        count, replicas = _devices({} if shared else labels, GPU, amount, labelled)
        if replicas > 1:
            gpus.offer("share", GPU, Fraction(1, replicas), [((), replicas)] * count)
        else:
            gpus.offer("whole", GPU, 1, [WHOLE_CARD] * count)
    if shared:
        if 0 < labelled <= len(gpus.cards):
            raise _MismatchError(f"It advertises its {labelled} GPUs both as {GPU} and as {GPU}{SHARED}.")
        count, replicas = _devices(labels, GPU + SHARED, shared, max(labelled - len(gpus.cards), 0))
        gpus.offer("share", GPU + SHARED, Fraction(1, replicas), [((), replicas)] * count)


def _add_uniform_slices(
    gpus: Gpus, labels: Labels, advertised: Resources, partitions: Mapping[str, Partition], profile: str
) -> None:
    if profile == "INVALID":
        raise _MismatchError("Its MIG configuration is invalid.")
    if profile not in partitions:
        raise _MismatchError(
            f"Its MIG profile, {profile}, is not one that Berth knows for {gpus.product}, so its cards cannot be"
            " counted. Add it to the partitions of the GPU model."
        )
    if advertised.get(GPU) and advertised.get(GPU + SHARED):
        raise _MismatchError(f"It advertises its MIG slices both as {GPU} and as {GPU}{SHARED}.")
    resource = GPU + SHARED if advertised.get(GPU + SHARED) else GPU
    if amount := advertised.get(resource, 0):
        slices, replicas = _devices(labels, resource, amount, number_in(labels, f"{GPU}.count"))
        per_card = partitions[profile].per_card
        cards = [((profile,) * min(per_card, slices - first), 0) for first in range(0, slices, per_card)]
        gpus.offer(profile, resource, Fraction(partitions[profile].share, WHOLE) / replicas, cards)


def _add_mixed_slices(
    gpus: Gpus, labels: Labels, advertised: Resources, partitions: Mapping[str, Partition]
) -> None:
    """The cluster does not say which card a slice is on, so they are dealt out, the largest first."""

    def part(profile: str) -> Fraction:
        # One that Berth does not know cannot be ordered, and is at least its compute slices.
        known = partitions.get(profile)
        return Fraction(known.share, WHOLE) if known else Fraction(min(int(profile[0]), 8), 8)

    slices: list[str] = []
    for name, amount in advertised.items():
        base = name.removesuffix(SHARED)
        profile = base.removeprefix(MIG).replace(".me", "+me")
        if amount and SLICE.fullmatch(profile):
            count, replicas = _devices(labels, name, amount, number_in(labels, f"{base}.count"))
            gpus.offer(profile, name, part(profile) / replicas, [])
            slices += [profile] * count
    labelled, needed = number_in(labels, f"{GPU}.count"), math.ceil(sum(map(part, slices)))
    if 0 < labelled < len(gpus.cards) + needed:
        raise _MismatchError(
            f"Its whole GPUs and MIG slices need {len(gpus.cards) + needed} cards, and its label counts {labelled}."
        )
    cards: list[list[str]] = [[] for _ in range(min(len(slices), max(needed, labelled - len(gpus.cards))))]
    for profile in sorted(slices, key=lambda profile: (-part(profile), profile)):
        min(cards, key=lambda card: sum(map(part, card))).append(profile)
    gpus.cards += [(tuple(card), 0) for card in cards]


def _cuda_version(labels: Labels) -> str:
    """GPU feature discovery calls it the runtime's, and has had two spellings of the label."""
    parts = (labels.get(f"{PREFIX}cuda.runtime.{part}", "") for part in ("major", "minor"))
    return labels.get(f"{PREFIX}cuda.runtime-version.full") or ".".join(filter(None, parts))


def read_device(name: str, attributes: Labels, capacity: Resources) -> DraDevice | None:
    """None for what is neither a card nor a MIG slice, such as a card's twin for passthrough."""
    kind, named, uuid = attributes.get("type"), DRA_NAME.fullmatch(name), attributes.get("uuid", "")
    card = attributes.get("parentUUID", "") if kind == "mig" else uuid
    if kind not in ("gpu", "mig") or not card:
        return None
    product = attributes.get("productName", "")
    taken = [
        int(key.removeprefix("memorySlice")) for key in capacity if re.fullmatch("memorySlice[0-9]", key)
    ]
    return DraDevice(
        name,
        uuid,
        card,
        int(named["minor"]) if named else 0,
        product,
        memory_mib=capacity.get("memory", 0) // 2**20 if kind == "gpu" else 0,
        partition=attributes.get("profile", "") if kind == "mig" else "",
        start=min(taken, default=0),
        linked=bool(FULLY_LINKED.match(product)) and not VGPU.search(product),
        pcie_root=attributes.get("resource.kubernetes.io/pcieRoot", ""),
        cuda_version=".".join(attributes.get("cudaDriverVersion", "").split(".")[:2]),
    )


VENDOR = Vendor(
    slug="nvidia",
    name="NVIDIA",
    resource=GPU,
    # Its network cards share the prefix. KubeVirt's plugin names a resource after its product, in capitals.
    resources="nvidia[.]com/(gpu([.].*)?|mig-.+|[A-Z].*)",
    read_node=read_node,
    partition_resource=MIG + "{}",
    shared_resource=GPU + SHARED,
    dra=Dra(
        driver="gpu.nvidia.com",
        card_class="gpu.nvidia.com",
        partition_class="mig.nvidia.com",
        read_device=read_device,
        channel_driver="compute-domain.nvidia.com",
    ),
    clique_label=f"{GPU}.clique",
    cuts_on_demand=True,
    virtual=VGPU.pattern,
    images=r"^nvcr\.io/|(^|/)nvidia/|(?<![a-z])(cuda|cudnn|cu1\d\d)(?![a-z])"
    r"|(^|/)(pytorch/pytorch|vllm/vllm-openai)($|[:@])|(^|/)tensorflow/tensorflow:.*gpu",
    link="NVLink",
    has_cuda=True,
    visibility_variable="NVIDIA_VISIBLE_DEVICES",
    invisible=("void", "none"),
    plugin_sets_visibility=True,
    reserved_variables=("NVIDIA_MIG_CONFIG_DEVICES", "NVIDIA_MIG_MONITOR_DEVICES", "NVIDIA_IMEX_CHANNELS"),
    exporter=Exporter(
        name="dcgm-exporter",
        metrics={
            "DCGM_FI_DEV_GPU_UTIL": Metric.COMPUTE,
            "DCGM_FI_PROF_GR_ENGINE_ACTIVE": Metric.ENGINE_ACTIVE,
            "DCGM_FI_DEV_MEM_COPY_UTIL": Metric.TRAFFIC,
            "DCGM_FI_PROF_DRAM_ACTIVE": Metric.DRAM_ACTIVE,
            "DCGM_FI_DEV_FB_USED": Metric.MEMORY_USED,
            "DCGM_FI_DEV_POWER_USAGE": Metric.POWER,
            "DCGM_FI_DEV_POWER_MGMT_LIMIT": Metric.POWER_LIMIT,
            "DCGM_FI_DEV_XID_ERRORS": Metric.XID,
            "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL": Metric.ECC,
            "DCGM_FI_DEV_ROW_REMAP_FAILURE": Metric.REMAP_FAILURE,
        },
        card_labels=("uuid",),
        partition_label="gpu_i_id",
        profile_label="gpu_i_profile",
        optional=frozenset({Metric.XID}),  # a card without an error may have none
        advice="Give dcgm-exporter Berth's deploy/monitoring/dcgm-counters.csv.",
    ),
)
