import pytest

from billing import repricing
from billing.accrual import metering_catch_up
from catalogue.models import Price
from common.errors import Refusal
from common.previews import previewed
from portal.estate.apply import estate_apply
from scheduling.operations.prices import price_publish
from tests.billing.books import HOUR, billed, close_march, later, run, sell_bundle, utc
from tests.builders import make_pool, make_user
from tests.portal.callers import rest
from tests.scheduling.reservations.holds import book, told

pytestmark = pytest.mark.usefixtures("clock")


def publish(halls, **terms):
    usual = {"rate": 4_000_000, "gpu_model": halls.h100, "plan": "on-demand"}
    return price_publish(actor="test", **usual | terms)[0]


def test_the_preview_of_a_backdated_price_is_what_metering_then_posts(halls, clock):
    admin = make_user("head", halls.clinic, "admin")
    clock.shift(1)
    since = later(0)
    sell_bundle(halls, gpu_hours=1)
    run(halls, clock, 3 * HOUR)
    run(halls, clock, HOUR, project=halls.imaging)
    run(halls, clock, HOUR, plan="preemptible")
    before = billed(order_id__isnull=False)

    with previewed() as preview:
        publish(halls, valid_from=since)

    assert preview.texts[1:] == ["Clinic is charged 0.40 USD more.", "Research is charged 0.80 USD more."]
    assert (billed(order_id__isnull=False), Price.objects.count()) == (before, 4)
    publish(halls, valid_from=since)
    metering_catch_up()
    assert float(billed(order_id__isnull=False) - before) == 1.2
    assert admin.notifications.get().subject == "Clinic is charged 0.40 USD more for earlier use"


def test_the_preview_says_what_it_leaves_out_and_that_a_month_is_closed(halls, clock, monkeypatch):
    monkeypatch.setattr(repricing, "MAX_PREVIEWED_METERS", 1)
    clock.shift(1)
    for _ in range(2):
        run(halls, clock, HOUR)
    close_march(clock)
    body = {
        "gpu_model": "H100-80GB",
        "plan": "on-demand",
        "rate": "3",
        "valid_from": utc(2027, 3, 1, 8, 0, 1),
    }

    effects = rest(halls.finance).post("/api/v1/prices/preview/", body).json()["effects"]

    assert effects[1] == "Research is charged 0.60 USD less."
    assert effects[2].startswith("Only the latest 1 runs")
    assert effects[3].startswith("March 2027 is closed")
    assert Price.objects.count() == 4


def test_a_price_is_for_a_profile_and_a_pool_that_exist(halls):
    make_pool("rented", halls.hall_a, halls.h100, burst=True)
    for terms, words in (
        ({"mig_profile": "1g.10g"}, "It has 1g.10gb"),
        ({"mig_profile": "1g.10gb", "gpu_model": halls.l40s}, "cannot be sliced"),
        ({"burst_pool": "rentd"}, "There are: rented"),
        ({"burst_pool": "b-h100"}, "no burst pool b-h100"),
        ({"burst_pool": "rented", "site": halls.hall_b}, "is at Hall A"),
    ):
        with pytest.raises(Refusal, match=words):
            publish(halls, **terms)
    body = {"gpu_model": "H100-80GB", "plan": "on-demand", "rate": "1", "mig_profile": "1g"}
    assert rest(halls.finance).post("/api/v1/prices/", body).status_code == 400
    file = b"prices: [{gpu_model: H100-80GB, plan: on-demand, rate: 1, mig_profile: 1g}]"
    with pytest.raises(Refusal, match="no MIG profile"):
        estate_apply(actor="test", content=file)
    assert Price.objects.count() == 4

    assert publish(halls, mig_profile="1g.10gb", burst_pool="rented").pk


def test_a_price_that_changes_what_a_reservation_costs_says_so_and_tells_its_project(halls):
    reservation = book(halls, 2, 4)
    book(halls, 5, 6, project=halls.imaging, gpu_model="L40S", gpus=1)

    with previewed(True) as preview:
        publish(halls, valid_from=later(3 * HOUR))

    assert preview.texts[1:] == [f"{reservation} of research/vision then costs 60.80 USD, not 57.60 USD."]
    assert (told(halls.vision_dev), told(halls.imaging_dev)) == (f"{reservation} now costs 60.80 USD", "")
