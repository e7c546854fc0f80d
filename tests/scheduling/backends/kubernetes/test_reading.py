"""What Berth reads from nodes and pods."""

from fractions import Fraction

import pytest

from catalogue.products import gpu_model_for
from catalogue.vendors.nvidia import GPU
from scheduling.backends.kubernetes.gpus import gpus_of
from scheduling.backends.kubernetes.resources import pod_requests

A100 = "A100-SXM4-40GB"
WHOLE_CARD = ((), 0)


def read(resources, **labels):
    return gpus_of({f"{GPU}.{name}": str(value) for name, value in labels.items()}, resources)


@pytest.mark.parametrize(
    ("gpus", "cards"),
    [
        (read({GPU: 8}, product=A100), [WHOLE_CARD] * 8),
        (read({GPU: 56}, product=f"{A100}-MIG-1g.5gb"), [(("1g.5gb",) * 7, 0)] * 8),
        (read({GPU: 8}, product=f"{A100}-SHARED", replicas=4), [((), 4)] * 2),
        (read({f"{GPU}.shared": 8}, product=A100, replicas=4), [((), 4)] * 2),
        (
            read({GPU: 1, "nvidia.com/mig-3g.20gb": 1, "nvidia.com/mig-1g.5gb": 3}, product=A100, count=2),
            [WHOLE_CARD, (("3g.20gb", "1g.5gb", "1g.5gb", "1g.5gb"), 0)],
        ),
    ],
    ids=["whole", "single", "time-sliced", "renamed", "mixed"],
)
def test_each_way_of_advertising_gives_the_real_number_of_cards(gpus, cards):
    assert (gpus.product, gpus.cards, gpus.problem) == (A100, cards, "")


def test_others_slices_count_as_their_part_of_a_card():
    assert read({GPU: 7}, product=f"{A100}-MIG-1g.5gb").in_cards({GPU: 2}) == Fraction(1, 4)


@pytest.mark.parametrize(
    ("gpus", "problem"),
    [(read({GPU: 0}, product=f"{A100}-MIG-INVALID"), "invalid"), (read({GPU: 8}), "feature discovery")],
)
def test_a_misconfigured_node_offers_nothing_and_says_why(gpus, problem):
    assert gpus.cards == []
    assert problem in gpus.problem


def test_a_pods_requests_are_counted_as_the_scheduler_counts_them():
    def asking(cpu, **fields):
        return {"resources": {"requests": {"cpu": cpu}}, **fields}

    spec = {
        "initContainers": [asking("500m", restartPolicy="Always"), asking("4")],
        "containers": [asking("1"), {"resources": {"limits": {GPU: "2", "memory": "1Gi"}}}],
        "overhead": {"cpu": "100m"},
    }
    assert pod_requests(spec) == {"cpu": 4600, GPU: 2, "memory": 2**30}


@pytest.mark.parametrize(
    ("resources", "config", "mode", "resource"),
    [
        ({GPU: 2, "nvidia.com/hostdev": 8}, "", "containers", GPU),
        ({"nvidia.com/GA102GL_A10": 2}, "", "vms", "nvidia.com/GA102GL_A10"),
        ({GPU: 2, "nvidia.com/GA102GL_A10": 2}, "vm-passthrough", "vms", "nvidia.com/GA102GL_A10"),
        ({GPU: 2, "nvidia.com/GA102GL_A10": 2}, "container", "containers", GPU),
        ({GPU: 1, "nvidia.com/NVIDIA_A10-12Q": 2}, "vm-vgpu", "vms", "nvidia.com/NVIDIA_A10-12Q"),
    ],
)
def test_a_node_offers_only_the_resource_of_its_mode(resources, config, mode, resource):
    gpus = read(resources, product="NVIDIA-A10", **{"workload.config": config})
    assert (gpus.mode, gpus.request(cards=1, share=1000, profile=""), len(gpus.cards)) == (
        mode,
        {resource: 1},
        2,
    )


def test_a_virtual_gpu_is_not_sold_as_the_whole_card(db):
    gpus = read({"nvidia.com/NVIDIA_A10-12Q": 2}, product="NVIDIA-A10", memory=24576)
    model = gpu_model_for(gpus.product, gpus.memory_mib)
    assert (model.name, model.memory_gib) == ("NVIDIA_A10-12Q", 12)
