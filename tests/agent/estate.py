"""A bare-metal estate, and hosts that speak the agent's protocol without running anything."""

from typing import Any

CREDENTIAL = "c" * 43
SERVICES = [
    {"slug": "job", "kind": "job", "workload": "training", "max_replicas": 4, "gpus": [1, 2, 4, 8]},
    {"slug": "box", "kind": "container"},
    {"slug": "serving", "kind": "container", "workload": "inference"},
    {"slug": "machine", "kind": "machine"},
    {"slug": "notebook", "kind": "notebook"},
    {"slug": "model", "kind": "inference", "workload": "inference", "max_replicas": 4},
    {"slug": "volume", "kind": "volume"},
]


def estate(**pool: Any) -> dict[str, Any]:
    small = {"image": "busybox", "cpus_per_gpu": 0.25, "memory_gib_per_gpu": 0.125}
    return {
        "sites": [{"slug": "hall", "name": "Hall", "country": "DE"}],
        "pools": [{"slug": "metal", "site": "hall", "backend": "baremetal", "mig": True, **pool}],
        "services": [{"name": service["slug"], **small, **service} for service in SERVICES],
        "prices": [
            {"gpu_model": "H100-80GB", "plan": plan, "per_gpu_hour": price, "starts": "2020-01-01"}
            for plan, price in (("on-demand", "3.60"), ("preemptible", "1.44"))
        ]
        + [{"meter": "storage", "rate": "0.10", "starts": "2020-01-01"}],
        "organisations": [
            {
                "slug": slug,
                "name": slug,
                "services": [service["slug"] for service in SERVICES],
                "projects": [{"slug": "main", "members": members}],
            }
            for slug, members in (
                ("lab", {"owner": "member", "viewer": "viewer", "head": "admin"}),
                ("other", {"outsider": "admin"}),
            )
        ],
        "users": [{"username": "operator", "roles": ["operator"]}],
    }


def inventory(name: str, gpus: int, protocol: int = 2, **settings: Any) -> dict[str, Any]:
    newer = {
        "protocol": protocol,
        "subnets": "198.18.0.0/15",
        "gang_network": "",
        "volumes_gib": 100,
        **settings,
    }
    return {
        **(newer if protocol > 1 else {}),
        "version": "0.1.0",
        "boot_id": "first",
        "address": f"{name}.example",
        "cpus": 64,
        "memory_mib": 512 * 1024,
        "rdma": 0,
        "driver": "570.86.15",
        "problem": "",
        "cards": [
            {
                "uuid": f"GPU-{name}-{index}",
                "index": index,
                "name": "NVIDIA H100 80GB HBM3",
                "memory_mib": 81559,
                "numa": 0,
            }
            for index in range(gpus)
        ],
        "links": [["NV"] * gpus] * gpus,
    } | ({"cards": settings["cards"]} if "cards" in settings else {})


def reading(uuid: str, compute: float | None, **fields: Any) -> dict[str, Any]:
    quiet = {"traffic": 1, "memory_mib": 2048, "power_w": 90, "power_limit_w": 700}
    return {"uuid": uuid, "compute": compute, "peak": compute, **quiet, **fields}
