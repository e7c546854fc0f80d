"""What `berth kubernetes_check` says of DRA and of NVLink between nodes. All are notes: other work runs without."""

from collections.abc import Iterator

from catalogue.vendors import vendors
from scheduling.backends.kubernetes.api import KINDS, Api
from scheduling.backends.kubernetes.dra.views import vendor_of
from scheduling.backends.kubernetes.options import Options
from scheduling.backends.kubernetes.snapshot import Nodes

NAMED = 5


def has_api(api: Api, kind: str) -> bool:
    return api.find(f"/apis/{KINDS[kind][0]}") is not None


def dra_notes(api: Api, options: Options, nodes: Nodes) -> Iterator[str]:
    slices = [each for each in nodes.slices or () if each.node in nodes.selected]
    if not has_api(api, "ResourceSlice") and api.find("/apis/resource.k8s.io") is not None:
        yield f"for dra: the API {KINDS['ResourceSlice'][0]}, of Kubernetes 1.34. Berth reads no earlier one."
    for driver in sorted(
        {each.driver for each in slices if "gpu" in each.driver and not vendor_of(each.driver)}
    ):
        yield f"Berth does not read the DRA driver {driver}. Give its nodes a device plugin."
    if nodes.with_dra and options.queueing:
        yield f"Pods on DRA nodes name ResourceClaims, which {options.queueing} must be able to admit."
    channels = {vendor.dra.channel_driver for vendor in vendors().values() if vendor.dra}
    with_channel = {each.node for each in slices if each.driver in channels}
    linked = {name for name, node in nodes.selected.items() if node.clique}
    if linked and not has_api(api, "ComputeDomain"):
        yield f"for NVLink between nodes: the API {KINDS['ComputeDomain'][0]}, of NVIDIA's DRA driver."
    elif nodes.slices is not None and (without := sorted(linked - with_channel)):
        more = f" and {len(without) - NAMED:,} more" if len(without) > NAMED else ""
        which = ", ".join(without[:NAMED]) + more
        yield f"No gang can start on {which}: the DRA driver publishes no NVLink channel there."
