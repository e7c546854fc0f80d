"""An idempotency key that was used before an upgrade still gets what it made."""

from dataclasses import field, make_dataclass

import pytest

from scheduling.digests import order_digests
from scheduling.models import Order, Reservation
from scheduling.orders.request import OrderRequest
from tests.portal.callers import rest

JOB = {"service": "gpu-job", "project": "research/vision", "gpus": 2, "command": ["sleep", "5"]}
HOLD = {
    "project": "research/vision",
    "gpus": 2,
    "starts_at": "2027-03-02T00:00:00Z",
    "ends_at": "2027-03-03T00:00:00Z",
}
BODIES = {"orders": JOB, "sweeps": JOB | {"variants": [{"name": "a"}]}, "reservations": HOLD}


@pytest.mark.parametrize(
    ("route", "stored"),
    [
        # As 0.1.0 computed them,
        ("orders", "295c04e1f4f28e95d510899d7ccd5e28ca54dcc4c61d4054cf5fdc2bc0edfef1"),
        ("sweeps", "a4a9f3640cca82b3f45d7be0eefb7a9dbbb8cc8743ce72011cace5e0c5a6c38e"),
        ("reservations", "8d1ee4c283e216bb952a74f646758a226cdc87b39b3d22e20219e1f5771f5e5e"),
        # and with the fields and names that came after it.
        ("orders", "38c2c9e0da7ad16e7baf96bbc12e47b794c42483a3ce57bef7e1bf27a7b24fdf"),
        ("reservations", "70ff131392e9d1661a9563266f826f344b1310391f09abdc8026563b4e3edbc5"),
    ],
)
def test_a_stored_digest_is_still_recognised(clock, halls, route, stored):
    api = rest(halls.vision_dev)

    def send(**changes):
        return api.post(f"/api/v1/{route}/", BODIES[route] | changes, headers={"Idempotency-Key": "k"})

    send()
    rows = (Reservation if route == "reservations" else Order).objects
    assert rows.update(request_digest=stored) == 1
    assert (send().status_code, rows.count()) == (201, 1)
    for other in ({"gpus": 4}, {"name": "other"} if route == "reservations" else {"priority": 1}):
        assert send(**other).json()["code"] == "idempotency_key_reused"


def test_a_new_field_changes_no_digest():
    newer = make_dataclass(
        "Newer", [("colours", list, field(default_factory=list))], bases=(OrderRequest,), frozen=True
    )
    assert order_digests(newer(**JOB), None) == order_digests(OrderRequest(**JOB), None)
    assert order_digests(newer(**JOB, colours=["red"]), None)[0] not in order_digests(newer(**JOB), None)
