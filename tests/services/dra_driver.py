"""Stands in for NVIDIA's DRA driver: its device classes, its ResourceSlices and its ComputeDomain controller.

Names, attributes and capacities follow the driver's source, in cmd/gpu-kubelet-plugin and cmd/compute-domain-*.
"""

import uuid

from tests.services.control_plane import ControlPlane, Json

API = "resource.k8s.io/v1"
GPUS, CHANNELS = "gpu.nvidia.com", "compute-domain.nvidia.com"
CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
H100 = "NVIDIA H100 80GB HBM3"
CLASSES = {GPUS: (GPUS, "gpu"), "mig.nvidia.com": (GPUS, "mig"), CHANNEL_CLASS: (CHANNELS, "channel")}
# A profile's id, and its memory slices.
PROFILES = {"1g.10gb": (19, 1), "2g.20gb": (14, 2), "3g.40gb": (9, 4)}


def card_uuid(node: str, card: int) -> str:
    return f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{node}/{card}')}"


def gpu(
    node: str,
    card: int,
    *,
    minor: int | None = None,
    product: str = H100,
    memory: str = "81559Mi",
    root: int = 0,
) -> Json:
    texts = {
        "type": "gpu",
        "uuid": card_uuid(node, card),
        "productName": product,
        "brand": "Nvidia",
        "architecture": "Hopper",
        "resource.kubernetes.io/pciBusID": f"0000:{card + 1:02x}:00.0",
        "resource.kubernetes.io/pcieRoot": f"pci0000:{root:02x}",
    }
    versions = {"cudaComputeCapability": "9.0.0", "driverVersion": "580.82.7", "cudaDriverVersion": "13.0.0"}
    return {
        "name": f"gpu-{card if minor is None else minor}",
        "attributes": {name: {"string": text} for name, text in texts.items()}
        | {name: {"version": text} for name, text in versions.items()},
        "capacity": {"memory": {"value": memory}},
    }


def mig(node: str, card: int, profile: str, start: int) -> Json:
    (number, size), parent = PROFILES[profile], gpu(node, card)["attributes"]
    own = {"type": "mig", "uuid": f"MIG-{card_uuid(node, card)[4:-1]}{start}", "profile": profile}
    slices = {f"memorySlice{index}": {"value": "1"} for index in range(start, start + size)}
    return {
        "name": f"gpu-{card}-mig-{profile.replace('.', '')}-{number}-{start}",
        "attributes": parent
        | {"parentUUID": parent["uuid"]}
        | {key: {"string": text} for key, text in own.items()},
        "capacity": {"memory": {"value": f"{9984 * size}Mi"}, **slices},
    }


def resource_slice(
    node: str, devices: list[Json], *, driver: str = GPUS, generation: int = 1, of: int = 1
) -> Json:
    pool = {"name": node, "generation": generation, "resourceSliceCount": of}
    spec = {"driver": driver, "nodeName": node, "pool": pool, "devices": devices}
    return {
        "apiVersion": API,
        "kind": "ResourceSlice",
        "metadata": {"name": f"{node}-{driver}"},
        "spec": spec,
    }


class DraDriver:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane, self._generation = plane, 0
        for name, (driver, kind) in CLASSES.items():
            expression = f"device.driver == '{driver}' && device.attributes['{driver}'].type == '{kind}'"
            spec = {"selectors": [{"cel": {"expression": expression}}]}
            plane.apply({"apiVersion": API, "kind": "DeviceClass", "metadata": {"name": name}, "spec": spec})

    def publish(self, node: str, devices: list[Json], driver: str = GPUS) -> None:
        self._generation += 1
        self.plane.apply(resource_slice(node, devices, driver=driver, generation=self._generation))

    def publish_channel(self, node: str) -> None:
        devices = [
            {"name": f"{kind}-0", "attributes": {"type": {"string": kind}, "id": {"int": 0}}}
            for kind in ("channel", "daemon")
        ]
        self.publish(node, devices, CHANNELS)

    def restart(self, node: str) -> None:
        """The kubelet removes the slices of a driver that has gone."""
        self.plane.delete(f"/apis/{API}/resourceslices/{node}-{GPUS}")

    def make_templates(self) -> list[Json]:
        """One pass of the controller. Returns the ComputeDomains."""
        domains = self.plane.items("/apis/resource.nvidia.com/v1beta1/computedomains")
        for domain in domains:
            parameters = {
                "apiVersion": "resource.nvidia.com/v1beta1",
                "kind": "ComputeDomainChannelConfig",
                "domainID": domain["metadata"]["uid"],
            }
            devices = {
                "requests": [{"name": "channel", "exactly": {"deviceClassName": CHANNEL_CLASS}}],
                "config": [
                    {"requests": ["channel"], "opaque": {"driver": CHANNELS, "parameters": parameters}}
                ],
            }
            name = domain["spec"]["channel"]["resourceClaimTemplate"]["name"]
            path = f"/apis/{API}/namespaces/{domain['metadata']['namespace']}/resourceclaimtemplates"
            template = {"metadata": {"name": name}, "spec": {"spec": {"devices": devices}}}
            if (response := self.plane.admin.post(path, json=template)).status_code != 409:
                response.raise_for_status()
        return domains

    def claims(self) -> list[Json]:
        return self.plane.items(f"/apis/{API}/resourceclaims")

    def run_stranger(self, name: str, node: str, count: int = 1, device_class: str = GPUS) -> None:
        """A pod of someone else's, whose devices the scheduler picks."""
        request = {"name": "any", "exactly": {"deviceClassName": device_class, "count": count}}
        claim = {"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}}
        self.plane.create(f"/apis/{API}/namespaces/default/resourceclaims", claim)
        spec = {
            "nodeSelector": {"kubernetes.io/hostname": node},
            "resourceClaims": [{"name": "any", "resourceClaimName": name}],
            "containers": [{"name": "main", "image": "busybox", "resources": {"claims": [{"name": "any"}]}}],
        }
        self.plane.create("/api/v1/namespaces/default/pods", {"metadata": {"name": name}, "spec": spec})


def allocated(claim: Json) -> list[tuple[str, str]]:
    """The node and name of each device that the scheduler has given it."""
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", ())
    return sorted((each["pool"], each["device"]) for each in results)
