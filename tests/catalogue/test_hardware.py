"""Which model a product name is."""

import pytest
from django.core.exceptions import ValidationError

from catalogue.hardware import BUILT_IN, built_in_models
from catalogue.models import GpuModel
from catalogue.products import gpu_model_for, known_models
from catalogue.vendors import vendors
from tests.portal.callers import signed_in


@pytest.mark.parametrize(
    ("product", "memory_mib", "model"),
    [
        ("NVIDIA-H100-80GB-HBM3", 81559, "H100-80GB"),
        ("NVIDIA H100 PCIe", 81559, "H100-PCIe-80GB"),
        ("NVIDIA H100 NVL", 95830, "H100-NVL-94GB"),
        ("NVIDIA H100", 95830, "H100-94GB"),
        ("NVIDIA H200", 143771, "H200-141GB"),
        ("NVIDIA H200 NVL", 143771, "H200-NVL-141GB"),
        ("NVIDIA GH200 480GB", 97871, "GH200-96GB"),
        ("NVIDIA GH200 144G HBM3e", 0, "GH200-144GB"),
        ("NVIDIA-GB200", 189471, "GB200-186GB"),
        ("NVIDIA A100 80GB PCIe", 81920, "A100-PCIe-80GB"),
        ("NVIDIA-A100-SXM4-40GB", 40960, "A100-40GB"),
        ("NVIDIA A10", 23028, "A10"),
        ("NVIDIA A10-4Q", 4096, "NVIDIA-A10-4Q"),
        ("GRID-T4-16Q", 16384, "GRID-T4-16Q"),
        ("Tesla T4", 15360, "T4"),
        ("AMD_Instinct_MI300X_OAM", 196592, "MI300X"),
        ("AMD_Instinct_MI300X_VF", 196288, "MI300X"),
        ("AMD_Instinct_MI325_OAM", 0, "MI325X"),
    ],
)
def test_a_product_is_its_own_model(db, product, memory_mib, model):
    found = gpu_model_for(product, memory_mib)
    assert (found.name, found.vendor) == (model, "amd" if "AMD" in product else "nvidia")
    assert known_models().mismatch(found.vendor, product, memory_mib) == ""


def test_a_device_id_says_more_than_a_name():
    assert BUILT_IN.product_of("amd", "AMD_Instinct_MI300X_OAM", "74a5") == "MI325X"
    assert BUILT_IN.product_of("amd", "", "74a1") == "MI300X"


def test_every_row_has_a_vendor_and_is_found_by_its_own_name():
    for name, spec in built_in_models().items():
        assert spec.vendor in vendors()
        assert BUILT_IN.identify(name, spec.memory_mib) is spec


def test_a_model_with_the_reported_memory_ends_a_mismatch(db):
    assert "report 12 GiB" in known_models().mismatch("nvidia", "NVIDIA A10", 12288)
    GpuModel.objects.create(name="A10-half", memory_mib=12288, products=["NVIDIA A10"])
    assert known_models().mismatch("nvidia", "NVIDIA A10", 12288) == ""
    assert [gpu_model_for("NVIDIA A10", mib).name for mib in (12288, 23028)] == ["A10-half", "A10"]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"vendor": "acme"}, "The vendors are nvidia, amd"),
        ({"name": "MI300X"}, "a model of AMD"),
        ({"partitions": {"a": {"slices": 5, "of": 4}}}, "does not fit"),
        ({"partitions": {"a": {"slices": 2, "of": 4, "starts": [0, 1]}}}, "overlap"),
        ({"partitions": {"a": {"slices": 1, "of": 4}, "b": {"slices": 1, "of": 8}}}, "the same `of`"),
        ({"partitions": ["a"]}, "Give partitions such as"),
        ({"name": "A30-24GB", "partitions": ["a"]}, "Give partitions such as"),
        ({"name": "A30-24GB", "partitions": {"a": {"slices": 4, "of": 8}}}, "has 4 memory slices"),
    ],
)
def test_a_bad_row_is_refused(db, fields, why):
    with pytest.raises(ValidationError, match=why):
        GpuModel(**{"name": "X", "memory_mib": 1} | fields).full_clean()


def test_the_admin_knows_a_common_models_vendor_and_memory(halls):
    pages, address = signed_in(halls.operator), "/admin/catalogue/gpumodel/add/"
    pages.post(address, {"name": "MI325X", "vendor": "", "partitions": "{}"})
    model = GpuModel.objects.get(name="MI325X")
    assert (model.vendor, model.memory_gib, "cpx_nps4" in model.profiles) == ("amd", 256, True)
    assert (
        "does not fit"
        in pages.post(address, {"name": "X", "partitions": '{"a": {"slices": 3, "of": 2}}'}).text
    )
