"""The rules of each kind of order: its fields, and whether it computes or can be stopped."""

from dataclasses import dataclass

from catalogue.models import Kind

COMMON = ("service", "project", "name", "plan", "site", "time_limit_s", "cost_tags")
GPU = (
    *("gpu_model", "gpu_models", "gpu_vendor", "gpus", "min_gpu_memory_gib"),
    *("beyond_commitment", "reservation", "burst", "priority"),
)
WHEN = ("after", "not_before")
SIZED = (*COMMON, *GPU, *WHEN, "architecture", "cpus", "memory_gib", "rdma", "topology")
CONTAINER = (
    *SIZED,
    "mig_profile",
    "image",
    "cuda_version",
    "command",
    "args",
    "env",
    "secrets",
    "registry_credential",
    "volumes",
    "mounts",
    "network",
)

SIGNAL = ("signal", "signal_before_s")
FILES_IN = ("upload", "inputs")  # not for a notebook, whose edits there would be lost at each stop


@dataclass(frozen=True)
class KindRules:
    fields: tuple[str, ...]  # the fields of an OrderRequest that it takes
    pausable: bool = False
    computes: bool = True  # it takes room on a node
    fails_over: bool = True
    whole_cards: bool = False
    default_ports: tuple[int, ...] = ()


KINDS: dict[str, KindRules] = {
    Kind.JOB: KindRules((*CONTAINER, *FILES_IN, "outputs", "replicas", "whole_node", "max_retries", *SIGNAL)),
    Kind.NOTEBOOK: KindRules((*CONTAINER, "storage_gib"), pausable=True),
    Kind.INFERENCE: KindRules((*CONTAINER, *FILES_IN, "replicas", "ports"), default_ports=(8000,)),
    Kind.CONTAINER: KindRules((*CONTAINER, *FILES_IN, "replicas", "ports"), pausable=True),
    Kind.WORKSPACE: KindRules((*SIZED, "replicas", "whole_node"), whole_cards=True),
    Kind.VM: KindRules(
        (*SIZED, "size", "image", "ssh_key", "ports", "volumes", "network"), pausable=True, whole_cards=True
    ),
    Kind.MACHINE: KindRules(
        (*COMMON, *GPU, *WHEN, "architecture", "image", "ssh_key"),
        fails_over=False,
        whole_cards=True,
    ),
    Kind.VOLUME: KindRules(
        (*COMMON, "pool", "storage_gib", "architecture"), computes=False, fails_over=False
    ),
    Kind.NETWORK: KindRules((*COMMON, "pool"), computes=False, fails_over=False),
}
