"""A vendor that Berth has never heard of needs one module and rows of data, and no other change."""

import sys

import pytest
import yaml
from django.utils import timezone

from catalogue import vendors
from catalogue.products import known_models
from portal.estate.apply import estate_apply
from scheduling.backends.kubernetes.gpus import gpus_of
from scheduling.backends.metrics import exporters
from tests.builders import settle
from tests.portal.callers import rest
from tests.scheduling.reservations.holds import HOUR, charged, refused

MODULE = """
from fractions import Fraction

from catalogue.vendors.interface import WHOLE_CARD, Exporter, Gpus, Metric, Vendor


def read_node(labels, advertised, known):
    gpus = Gpus(labels.get("acme.example/chip", ""))
    if whole := advertised.get("acme.example/npu"):
        gpus.offer("whole", "acme.example/npu", 1, [WHOLE_CARD] * whole)
    partition = known.partitions(gpus.product).get("third")
    if partition and (thirds := advertised.get("acme.example/third")):
        each = partition.per_card
        gpus.offer("third", "acme.example/third", Fraction(1, each), [(("third",) * each, 0)] * (thirds // each))
    return gpus


VENDOR = Vendor(
    slug="acme",
    name="Acme",
    resource="acme.example/npu",
    resources="acme[.]example/(npu|third)",
    read_node=read_node,
    images="anvil",
    visibility_variable="ACME_DEVICES",
    exporter=Exporter("acme-exporter", {"npu_busy": Metric.COMPUTE, "npu_ecc": Metric.ECC}, ("chip_id",)),
)
"""
ROWS = """
gpu_models:
  - {name: Z1, vendor: acme, memory_gib: 48, products: [Acme Z1 rev2], partitions: {third: {slices: 1, of: 3}}}
prices:
  - {gpu_model: Z1, plan: on-demand, per_gpu_hour: 0.30}
services:
  - {slug: gpu-job, gpu_models: []}
"""
LABELS, RESOURCES = {"acme.example/chip": "Acme-Z1-rev2"}, {"acme.example/npu": 2, "acme.example/third": 6}


@pytest.fixture
def acme(tmp_path, monkeypatch):
    """As if the module lay in catalogue/vendors."""
    (tmp_path / "acme.py").write_text(MODULE)
    monkeypatch.setattr(vendors, "__path__", [*vendors.__path__, str(tmp_path)])
    vendors.vendors.cache_clear()
    yield
    del sys.modules["catalogue.vendors.acme"]
    vendors.vendors.cache_clear()


def apply(text):
    return estate_apply(actor="test", content=text.encode())


def test_its_cards_are_counted_sold_to_its_own_orders_and_measured(acme, clock, halls):
    apply(ROWS)
    assert gpus_of(LABELS, RESOURCES, known_models()).cards == [((), 0)] * 2 + [(("third",) * 3, 0)] * 2
    node = {"name": "z-1", "gpus": 2, "gpu_model": "Acme Z1 rev2", "cpus": 64, "memory_gib": 512}
    apply(
        yaml.safe_dump({"pools": [{"slug": "z", "site": "hall-b", "backend": "simulated", "nodes": [node]}]})
    )
    listed = {row["name"]: row for row in rest(halls.vision_dev).get("/api/v1/gpu-models/").json()["results"]}
    assert listed["Z1"] == {"name": "Z1", "vendor": "acme", "memory_gib": 48, "mig_profiles": ["third"]}
    own, other = settle(halls.order(image="lab/anvil:1"), halls.order(halls.imaging))
    assert [str(order.placement.gpu_model) for order in (own, other)] == ["Z1", "L40S"]
    with refused("invalid"):
        halls.order(env={"ACME_DEVICES": "all"})
    clock.shift(HOUR)
    assert sum(charged(halls.vision).values()) == pytest.approx(0.3)
    assert b"gpu/Z1" in b"".join(
        rest(halls.finance).get(f"/api/v1/chargeback/{timezone.now():%Y-%m}/focus.csv")
    )
    (gpu,) = exporters.gpus(exporters.parse('npu_busy{chip_id="7"} 40\nnpu_ecc{chip_id="7"} 1\n'))
    assert (gpu.reading.compute, gpu.fault(())) == (40, "ecc")
