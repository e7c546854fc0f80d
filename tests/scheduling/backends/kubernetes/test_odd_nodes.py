"""A node is counted by its real cards, or takes no work and says why."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catalogue.hardware import BUILT_IN
from catalogue.models import GpuModel
from catalogue.products import known_models
from scheduling.backends.kubernetes.gpus import gpus_of

GPU, SHARED, AMD = "nvidia.com/gpu", "nvidia.com/gpu.shared", "amd.com/gpu"
H100, MI300X = "NVIDIA-H100-80GB-HBM3", "AMD_Instinct_MI300X_OAM"
WHOLE = ((), 0)


def nvidia(resources, product=H100, known=BUILT_IN, **labels):
    labels = {f"{GPU}.{name}": str(value) for name, value in (labels | {"product": product}).items()}
    return gpus_of(labels, resources, known)


def amd(resources, mode="", **labels):
    labels = {"product_name": MI300X} | labels
    labels = {f"{AMD}.{name.replace('_', '-')}": str(value) for name, value in labels.items()}
    return gpus_of(labels | {"amd.com/compute-memory-partition": mode}, resources)


def cut(profile, slices, cards):
    return [((profile,) * slices, 0)] * cards


COUNTED = {
    "stale replicas": (nvidia({SHARED: 50}, count=1, replicas=1), [((), 50)]),
    "time-sliced single MIG": (
        nvidia({GPU: 0, SHARED: 128}, f"{H100}-MIG-1g.20gb-SHARED", count=32, replicas=4),
        cut("1g.20gb", 4, 8),
    ),
    "shared by name alone": (nvidia({GPU: 8}, f"{H100}-SHARED", count=2), [((), 4)] * 2),
    "some shared": (nvidia({GPU: 2, SHARED: 8}, count=4, replicas=4), [WHOLE] * 2 + [((), 4)] * 2),
    "one card lost": (nvidia({GPU: 7}, count=8), [WHOLE] * 7),
    "GB200 slices": (nvidia({GPU: 28}, "NVIDIA-GB200-MIG-1g.23gb", count=28), cut("1g.23gb", 7, 4)),
    "AMD": (amd({AMD: 8}, "spx_nps1", vram="192G", cu_count=304), [WHOLE] * 8),
    "AMD without a mode": (amd({AMD: 8}), [WHOLE] * 8),
    "CPX": (amd({AMD: 64}, "cpx_nps4", vram="24G", cu_count=38), cut("cpx_nps4", 8, 8)),
    "AMD mixed": (amd({"amd.com/spx_nps1": 5, "amd.com/cpx_nps1": 24}), [WHOLE] * 5 + cut("cpx_nps1", 8, 3)),
}


@pytest.mark.parametrize("case", COUNTED)
def test_it_is_counted_by_its_real_cards(case):
    gpus, cards = COUNTED[case]
    assert (gpus.cards, gpus.problem) == (cards, "")


def test_a_share_or_a_slice_asks_for_the_resource_that_the_node_has():
    assert COUNTED["stale replicas"][0].request(cards=1, share=20, profile="") == {SHARED: 1}
    assert COUNTED["time-sliced single MIG"][0].request(cards=1, share=250, profile="1g.20gb") == {SHARED: 1}
    assert COUNTED["CPX"][0].request(cards=1, share=125, profile="cpx_nps4") == {AMD: 1}
    assert COUNTED["AMD mixed"][0].request(cards=2, share=1000, profile="") == {"amd.com/spx_nps1": 2}


@pytest.mark.parametrize(
    ("gpus", "why"),
    [
        (nvidia({GPU: 56}, count=8), "advertises 56 of nvidia.com/gpu"),
        (nvidia({SHARED: 50}), "count=none"),
        (nvidia({SHARED: 50}, count=4, replicas=4), "does not fit"),
        (nvidia({GPU: 8, SHARED: 32}, count=8, replicas=4), "both as"),
        (nvidia({GPU: 8, "nvidia.com/mig-3g.40gb": 16}, count=8), "need 16 cards"),
        (nvidia({GPU: 14}, "NVIDIA-X9-MIG-1g.9gb", count=14), "1g.9gb, is not one that Berth knows"),
        (nvidia({GPU: 10**9}), "more than 10,000"),
        (nvidia({GPU: 1, AMD: 1}), "NVIDIA and AMD"),
        (nvidia({GPU: 1}, "NVIDIA-A10", memory=4096), "report 4 GiB, and the model A10 has 24"),
        (amd({AMD: 64}), "-compute-memory-partition"),
        (amd({AMD: 8}, cu_count=38), "are partitions"),
        (amd({AMD: 8}, "spx_nps1", cu_count=38), "are partitions"),
        (amd({AMD: 8}, vram="24G"), "report 24 GiB"),
        (amd({AMD: 60}, "cpx_nps4"), "each card has 8"),
        (amd({AMD: 6}, "tpx_nps1"), "not one that Berth knows"),
        (amd({AMD: 8, "amd.com/spx_nps1": 8}), "both as"),
        (amd({AMD: 8}, product_name=""), "node labeller"),
    ],
)
def test_what_does_not_add_up_says_why(gpus, why):
    assert why in gpus.problem


def test_an_estates_own_partitions_make_its_nodes_countable(db):
    table = {"1g.9gb": {"slices": 1, "of": 8, "starts": list(range(7))}}
    GpuModel.objects.create(name="X9", memory_mib=72 * 1024, products=["NVIDIA X9"], partitions=table)
    assert nvidia({GPU: 14}, "NVIDIA-X9-MIG-1g.9gb", known_models(), count=14).cards == cut("1g.9gb", 7, 2)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    count=st.integers(1, 8),
    replicas=st.integers(0, 5),
    suffix=st.sampled_from(["", "-SHARED"]),
    resources=st.dictionaries(
        st.sampled_from([GPU, SHARED, "nvidia.com/mig-3g.40gb", "nvidia.com/mig-1g.10gb.shared"]),
        st.integers(0, 64),
    ),
)
def test_no_node_is_given_more_cards_than_its_label_counts(count, replicas, suffix, resources):
    assert len(nvidia(resources, H100 + suffix, count=count, replicas=replicas).cards) <= count
