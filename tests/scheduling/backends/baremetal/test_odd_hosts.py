"""A host whose cards do not fit the catalogue takes no work until they do."""

from catalogue.models import GpuModel


def cards(count=1, **fields):
    return [{"uuid": f"card-{index}", "index": index, **fields} for index in range(count)]


def test_cards_with_other_memory_than_their_model_wait_for_a_model_of_their_own(fleet):
    host = fleet.add(gpus=1, cards=cards(name="NVIDIA H100 80GB HBM3", memory_mib=40960))
    assert "report 40 GiB, and the model H100-80GB has 80" in host.node.unschedulable
    assert fleet.settle(fleet.submit()).state == "queued"
    fleet.apply({"gpu_models": [{"name": "Half", "memory_gib": 40, "products": ["NVIDIA H100 80GB HBM3"]}]})
    fleet.settle()
    assert (host.node.unschedulable, host.node.gpu_model.name) == ("", "Half")


def test_a_virtual_gpu_is_a_model_of_its_own(fleet):
    host = fleet.add(gpus=1, cards=cards(name="NVIDIA A10-4Q", memory_mib=4096))
    assert (host.node.gpu_model.name, host.node.gpu_model.memory_gib) == ("NVIDIA-A10-4Q", 4)
    assert not GpuModel.objects.filter(name="A10").exists()


def test_amds_cards_offer_only_the_partitions_that_they_have(fleet):
    fleet.apply({"prices": [{"gpu_model": "MI300X", "plan": "on-demand", "per_gpu_hour": 2}]})
    halves = [{"profile": "dpx_nps1", "start": start, "size": 4} for start in (0, 4)]
    listed = cards(2, name="AMD Instinct MI300X")
    listed[0]["slices"] = halves[:1]
    host = fleet.add(vendor="amd", cards=listed)
    assert host.node.unschedulable == "GPU 0 has 1 partitions, and dpx_nps1 makes 2."
    listed[0]["slices"] = halves
    fleet.settle()
    orders = [fleet.submit(mig_profile="dpx_nps1") for _ in range(3)]
    # The pool may cut NVIDIA's idle cards, but not these.
    assert [fleet.settle(order).state for order in orders] == ["running", "running", "queued"]
    assert sorted(item["gpus"][0]["slice"]["start"] for item in host.work.values()) == [0, 4]
