"""An order that is for one vendor's cards is never offered, quoted or given another's."""

import pytest
from django.utils import timezone

from catalogue.models import Service
from catalogue.products import gpu_model_for
from scheduling.models import Node, Order, Policy, Pool
from scheduling.orders.updates import order_update
from scheduling.planning.history import history_jobs
from tests.builders import make_pool, make_service, set_price, settle
from tests.portal.callers import rest, signed_in
from tests.scheduling.reservations.holds import book, refused

BODY = {"service": "gpu-job", "project": "research/vision", "time_limit_s": 3600}
CUDA, ROCM = "pytorch/pytorch:2.6.0-cuda12.6-cudnn9-runtime", "rocm/pytorch:latest"


@pytest.fixture(autouse=True)
def mi300x(clock, halls):
    """The cheapest cards of all."""
    model = gpu_model_for("AMD_Instinct_MI300X_OAM")
    make_pool("b-amd", halls.hall_b, model, 2)
    halls.service.gpu_models.clear()
    set_price("0.50", gpu_model=model, plan="on-demand")
    return model


def taken(order):
    return settle(order)[0].placement.gpu_model.name


def offered(halls, query=""):
    answer = rest(halls.vision_dev).get(f"/api/v1/services/gpu-job/offers/?project=research/vision{query}")
    return {offer["gpu_model"] for offer in answer.json()["results"]}


@pytest.mark.parametrize(
    ("fields", "model"),
    [
        ({}, "L40S"),
        ({"cuda_version": "12.8"}, "L40S"),
        ({"image": ROCM}, "MI300X"),
        ({"gpu_vendor": "amd"}, "MI300X"),
        ({"gpu_model": "MI300X"}, "MI300X"),
        ({"image": CUDA, "gpu_vendor": "amd"}, "MI300X"),
        ({"gpu_vendor": "any"}, "MI300X"),
        ({"gpu_vendor": "any", "cuda_version": "12.8"}, "L40S"),
        ({"gpu_vendor": "any", "gpu_models": ["H100-80GB", "MI300X"]}, "MI300X"),
        ({"image": "vllm/vllm-openai-rocm:v1"}, "MI300X"),
        ({"image": "lab/barracuda:microcms"}, "L40S"),
    ],
)
def test_the_vendor_follows_from_what_the_order_says(halls, fields, model):
    assert taken(halls.order(**fields)) == model


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        (
            {"image": CUDA, "gpu_model": "MI300X"},
            "gpu_model",
            "is for NVIDIA GPUs, and the model MI300X is AMD's",
        ),
        ({"image": ROCM, "gpu_models": ["L40S", "H100-80GB"]}, "gpu_models", "Choose another image"),
        ({"image": "pytorch/pytorch", "gpu_model": "MI300X"}, "gpu_model", "is for NVIDIA GPUs"),
        ({"gpu_models": ["L40S", "MI300X"]}, "gpu_models", "List one vendor's"),
        ({"gpu_model": "MI300X", "cuda_version": "12.8"}, "gpu_model", "A CUDA version is for NVIDIA"),
        ({"gpu_vendor": "intel"}, "gpu_vendor", "Choose one of nvidia, amd, any."),
    ],
)
def test_an_order_that_contradicts_itself_is_refused(halls, fields, field, words):
    with refused("invalid") as caught:
        halls.order(**fields)
    assert (caught.value.field, words in caught.value.message) == (field, True), caught.value.message


def test_it_waits_for_its_own_vendor_and_a_quote_suggests_no_other(halls):
    settle(*(halls.order(gpus=4, gpu_model="L40S") for _ in range(2)))
    quote = rest(halls.vision_dev).post("/api/v1/quotes/", BODY | {"site": "hall-a"}).json()
    assert {other["gpu_model"] for other in quote["alternatives"]} <= {"L40S", "H100-80GB"}
    assert "H100-80GB" in {other["gpu_model"] for other in quote["alternatives"]}
    Pool.objects.filter(slug="b-h100").update(lifecycle="maintenance")
    assert settle(halls.order())[0].state == "queued"


def test_a_refusal_says_when_only_the_vendor_is_in_the_way(halls):
    with refused("no_capable_pool") as caught:
        halls.order(image=ROCM, site="hall-a")
    assert "It is for AMD GPUs." in caught.value.message


def test_a_reservation_of_amds_cards_takes_no_cuda_image(halls):
    held = book(halls, gpu_model="MI300X")
    assert halls.order(reservation=held.pk, time_limit_s=60).gpu_vendor == "amd"
    with refused("invalid"):
        halls.order(reservation=held.pk, time_limit_s=60, image=CUDA)


def test_the_catalogue_and_the_form_follow_the_image_and_the_service(halls):
    nvidia, browser = {"L40S", "H100-80GB"}, signed_in(halls.vision_dev)
    assert offered(halls) == nvidia | {"MI300X"}
    assert "Cheapest NVIDIA that can start" in browser.get("/catalogue/gpu-job/").text
    Service.objects.update(image=CUDA)
    assert (offered(halls), offered(halls, f"&image={ROCM}")) == (nvidia, {"MI300X"})
    assert "MI300X" not in browser.get("/catalogue/").text + browser.get("/catalogue/gpu-job/").text
    for answers in ({"image": ROCM}, {"gpu_vendor": "amd"}):
        page = browser.get("/catalogue/gpu-job/", answers).text
        assert ("AMD, 192 GiB" in page, "L40S" in page) == (True, False)
    Service.objects.update(gpu_vendor="amd", image="lab/train")
    assert (offered(halls, "&gpu_vendor=nvidia"), taken(halls.order())) == ({"MI300X"}, "MI300X")
    with refused("invalid"):
        halls.order(gpu_model="L40S", gpu_vendor="any")


def test_a_site_that_began_with_amd_keeps_its_orders_there_when_it_adds_nvidia(halls):
    Node.objects.filter(gpu_model__vendor="nvidia").delete()
    assert halls.order().gpu_vendor == "amd"
    make_pool("new", halls.hall_b, halls.h100)
    assert (Policy.current().default_gpu_vendor, halls.order().gpu_vendor) == ("amd", "amd")


def test_an_update_cannot_bring_the_other_vendors_image(halls):
    make_service("serving", halls.research, kind="inference")
    order = halls.order(service="serving", image=ROCM)
    with refused("invalid"):
        order_update(actor=halls.vision_dev, order=order, image=CUDA)
    assert (
        order_update(actor=halls.vision_dev, order=order, image="lab/server:2").revision == order.revision + 1
    )


def test_a_trace_of_the_history_keeps_each_job_to_its_vendor(halls, clock):
    settle(halls.order(time_limit_s=60), halls.order(time_limit_s=60, image=ROCM))
    for _ in range(3):
        clock.shift(120)
        settle()
    assert [job.models for job in history_jobs(1, timezone.now())] == [("H100-80GB", "L40S"), ("MI300X",)]


def test_ordering_again_keeps_a_vendor_that_was_named(halls):
    browser = signed_in(halls.vision_dev)
    named, implied = halls.order(gpu_vendor="amd"), halls.order(gpu_model="MI300X")
    assert rest(halls.vision_dev).get(f"/api/v1/orders/{implied.pk}/").json()["gpu_vendor"] == "amd"
    assert ["gpu_vendor" in browser.get(f"/orders/{each.pk}/").text for each in (named, implied)] == [
        True,
        False,
    ]


def test_each_step_of_a_chain_goes_by_its_own_image(halls):
    steps = [{"image": image, "after": []} for image in (CUDA, ROCM)]
    rest(halls.vision_dev).post("/api/v1/chains/", BODY | {"steps": steps})
    assert [taken(order) for order in Order.objects.order_by("pk")] == ["L40S", "MI300X"]


def test_a_variants_image_must_be_for_its_sweeps_vendor(halls):
    api, body = rest(halls.vision_dev), BODY | {"variants": [{"image": CUDA}, {"image": ROCM}]}
    assert (
        "Variant 2, image: This image is for AMD GPUs" in api.post("/api/v1/sweeps/", body).json()["detail"]
    )
    assert api.post("/api/v1/sweeps/", body | {"gpu_vendor": "nvidia"}).status_code == 201
