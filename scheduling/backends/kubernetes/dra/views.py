"""The few facts that Berth keeps of each ResourceSlice and ResourceClaim."""

from dataclasses import dataclass
from datetime import datetime

from catalogue.vendors import vendors
from catalogue.vendors.interface import DraDevice, Vendor
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json
from scheduling.backends.kubernetes.resources import amounts


@dataclass(frozen=True, slots=True, eq=False)
class SliceView:
    driver: str
    node: str  # empty if its devices are not one node's
    pool: str
    generation: int
    count: int  # of the slices that make up this generation of its pool
    devices: tuple[DraDevice, ...]  # its GPUs, if Berth knows its driver


def vendor_of(driver: str) -> Vendor | None:
    return next((each for each in vendors().values() if each.dra and each.dra.driver == driver), None)


def view_slice(resource: Json) -> SliceView:
    spec, devices = resource["spec"], []
    if (vendor := vendor_of(spec["driver"])) and vendor.dra:
        for device in spec.get("devices") or ():
            # A driver may leave its own domain out of a name. Each value is a mapping of its type to itself.
            attributes = {
                name.removeprefix(f"{spec['driver']}/"): str(next(iter(value.values()), ""))
                for name, value in device.get("attributes", {}).items()
            }
            capacity = {name: each["value"] for name, each in device.get("capacity", {}).items()}
            is_tainted = any(taint["effect"] != "None" for taint in device.get("taints", ()))
            if not is_tainted and (
                read := vendor.dra.read_device(device["name"], attributes, amounts(capacity))
            ):
                devices.append(read)
    pool = spec["pool"]
    identity = spec["driver"], spec.get("nodeName", ""), pool["name"]
    return SliceView(*identity, pool.get("generation", 0), pool["resourceSliceCount"], tuple(devices))


@dataclass(frozen=True, slots=True, eq=False)
class ClaimView:
    namespace: str
    name: str
    placement: str  # the run that its label names, or that of the pod which it was made for
    pool: str  # by its label
    devices: tuple[tuple[str, str, str], ...]  # the driver, pool and name of each that is allocated to it
    deleted_at: datetime | None


def view_claim(claim: Json) -> ClaimView:
    metadata, allocation = claim["metadata"], claim.get("status", {}).get("allocation") or {}
    labels, deleted_at = metadata.get("labels", {}), metadata.get("deletionTimestamp")
    pod = next((each["name"] for each in metadata.get("ownerReferences", ()) if each["kind"] == "Pod"), "")
    return ClaimView(
        namespace=metadata["namespace"],
        name=metadata["name"],
        placement=labels.get(names.PLACEMENT) or str(names.placement_of(pod) or ""),
        pool=labels.get(names.POOL, ""),
        devices=tuple(
            (each["driver"], each["pool"], each["device"])
            for each in allocation.get("devices", {}).get("results", ())
            if not each.get("adminAccess")  # a monitor's, which takes nothing away
        ),
        deleted_at=datetime.fromisoformat(deleted_at) if deleted_at else None,
    )
