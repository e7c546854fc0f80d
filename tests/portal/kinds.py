"""A service of every kind, named after it, for research."""

from catalogue.models import Kind
from tests.builders import make_service, set_price

SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl laptop"
OPTIONS = {
    Kind.JOB: {"max_replicas": 4},
    Kind.INFERENCE: {"max_replicas": 4},
    Kind.VM: {"sizes": {"small": {"gpus": 1, "cpus": 8, "memory_gib": 64}}},
    Kind.MACHINE: {"gpus": [8]},
}
# What an order of the kind cannot do without.
NEEDS = {Kind.VM: {"ssh_key": SSH_KEY}, Kind.MACHINE: {"ssh_key": SSH_KEY}, Kind.VOLUME: {"storage_gib": 100}}


def offer_every_kind(halls):
    for kind in Kind:
        make_service(kind.value, halls.research, name=kind.label, kind=kind, **OPTIONS.get(kind, {}))
    for meter, rate in (("cpu", "0"), ("storage", "0.04"), ("network", "0.01")):
        set_price(rate, meter=meter)
