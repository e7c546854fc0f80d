"""The real agent, a real portal with its workers, and real podman."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from tests.agent.estate import estate
from tests.agent.hosts import gpu_host
from tests.services.processes import wait_until

pytestmark = pytest.mark.podman


def test_a_container_goes_from_order_to_ledger_seeing_only_its_own_device(any_portal):
    portal = any_portal
    portal.apply(estate())
    portal.serve()
    api = portal.api("owner")

    def order(script, **fields):
        return portal.order(
            "owner", service="job", project="lab/main", command=["sh", "-c", script], **fields
        )

    def log(of):
        return api.get(f"orders/{of['id']}/logs/").raise_for_status().text

    with gpu_host(4, podman=True) as host:
        for card in range(4):
            host.set(card, compute=80, memory=4096)
        host.join(portal.url, portal.run("join_token", "metal").stdout, "n1")
        host.start()
        hosts = portal.api("operator")
        wait_until(lambda: hosts.get("hosts/").json()["results"][0]["gpu_model"], "the inventory")
        whole = order("ls /dev/nvidia*; sleep 8")
        portal.wait_for("owner", whole, "running")
        host.agent.kill()  # Unlike systemd, this also kills any podman command that is under way.
        host.start()
        sliced = order("ls /dev/nvidia*", mig_profile="2g.20gb")
        whole, sliced = (portal.wait_for("owner", each, "succeeded") for each in (whole, sliced))
        (card,), (cut,) = (each["placement"]["replicas"][0]["devices"] for each in (whole, sliced))
        assert f"/dev/nvidia{card}" in log(whole)
        assert (log(whole).count("/dev/"), log(sliced).count(f"/dev/nvidia-cap{cut}")) == (1, 1)
        assert (host.containers(), host.slices(cut)) == ([], [])

    seconds = (
        datetime.fromisoformat(whole["ended_at"]) - datetime.fromisoformat(whole["started_at"])
    ).total_seconds()
    assert seconds == pytest.approx(8, abs=2)
    assert Decimal(whole["cost"]) == pytest.approx(Decimal(seconds) / 1000, abs=Decimal("0.001"))
    assert api.get(f"orders/{whole['id']}/gpu-use/").json()["utilisation"] == pytest.approx(0.8)
    rows = portal.chargeback("operator", f"{datetime.now(UTC):%Y-%m}")
    assert sum(float(row["quantity"]) for row in rows) * 3600 == pytest.approx(seconds, abs=2)
    portal.run("verify")
