"""A cluster's telemetry, from an exporter and through a real Prometheus. The pool behind it is simulated."""

import re
from datetime import timedelta

import pytest
from django.db.models import Sum
from django.utils import timezone

from accounts.models import Notification
from billing.models import LedgerLine
from catalogue.vendors import nvidia
from scheduling.backends.kubernetes import names
from scheduling.backends.metrics import sources
from scheduling.models import Activity, Device, GpuUse, Policy, TelemetrySource
from scheduling.telemetry.clusters import source_poll
from scheduling.telemetry.egress import egress_collect
from scheduling.telemetry.idle import idle_check, notice_of
from tests.builders import make_service, set_price, settle
from tests.portal.callers import signed_in
from tests.services.programs import CHECKOUT
from tests.services.prometheus import prometheus_server, stand_in_exporter


def pod_of(order):
    namespace = names.project_namespace("berth", order.project_id)
    return {"namespace": namespace, "pod": names.pod_name(order.pk, order.placement_id, 0)}


def card(order, compute, **labels):
    where = {
        "UUID": f"GPU-{order.pk}",
        "Hostname": order.placement.assignments[0]["node"],
        **pod_of(order),
        **labels,
    }
    values = {"GPU_UTIL": compute, "MEM_COPY_UTIL": 1, "FB_USED": 2048, "POWER_USAGE": 90}
    return [(f"DCGM_FI_DEV_{name}", where, value) for name, value in values.items()]


@pytest.fixture
def exporter():
    with stand_in_exporter() as exporter:
        yield exporter


@pytest.fixture
def poll(clock, halls, exporter):
    source = TelemetrySource.objects.create(
        pool=halls.pool_b, exporters=[f"http://{exporter.address}/metrics"]
    )

    def a_minute_later(*series):
        exporter.show(*series)
        clock.shift(60)
        source_poll(source.pk, timezone.now())
        idle_check(timezone.now())

    return a_minute_later


def test_a_notebook_at_three_percent_is_evicted_and_one_that_shows_six_at_minute_44_is_not(poll, halls):
    make_service("notebook", halls.research, kind="notebook")
    idle, woken = settle(*(halls.order(service="notebook", site="hall-b", storage_gib=0) for _ in range(2)))
    for minute in range(1, 51):
        poll(*card(idle, 3), *card(woken, 6 if minute == 44 else 3))
        if minute in (29, 43):
            assert [bool(notice_of(order)) for order in (idle, woken)] == [minute == 43] * 2
        if minute == 45:
            assert settle(idle)[0].state == "running"  # its first sample covers half a minute
    settle(idle, woken)
    assert (idle.state, idle.reason["code"], woken.state) == ("stopped", "idle", "running")


def test_a_pod_name_counts_only_in_its_own_namespace(poll, halls):
    (order,) = settle(halls.order(site="hall-b"))
    poll(*card(order, 0, namespace=names.project_namespace("berth", halls.imaging.pk)))
    assert not Activity.objects.exists()


def with_xid(series, xid):
    return [*series, ("DCGM_FI_DEV_XID_ERRORS", series[0][1], xid)]


def test_a_fatal_xid_moves_the_order_and_closes_one_card_once(poll, halls):
    order, neighbour = settle(halls.order(site="hall-b"), halls.order(site="hall-b"))
    closed, series = Device.objects.filter(health="unhealthy"), with_xid(card(order, 50), 79)
    poll(*series)
    assert (closed.get().node.name, closed.get().node.closed) == (series[0][1]["Hostname"], None)
    assert [each.placements.first().must_stop for each in (order, neighbour)] == [True, False]
    closed.update(health="healthy")
    poll(*series)
    assert not closed.exists()


def test_a_card_opens_again_when_its_xid_is_cleared(poll, halls):
    (order,) = settle(halls.order(site="hall-b"))
    closed, idle = Device.objects.filter(health="unhealthy"), card(order, 0, pod="", namespace="")
    for xid, count in ((79, 1), (43, 1), (0, 0)):
        poll(*with_xid(idle, xid))
        assert closed.count() == count
    assert not order.placements.get().must_stop


def test_a_node_is_closed_only_if_its_device_plugin_hands_the_failing_card_out_again(poll, halls):
    first, second = settle(halls.order(site="hall-b"), halls.order(site="hall-b"))
    poll(*with_xid(card(first, 50, UUID="GPU-bad"), 79))
    poll(*with_xid(card(second, 50, UUID="GPU-bad"), 79))
    assert halls.pool_b.nodes.get(quarantined=True).name == second.placement.assignments[0]["node"]
    assert second.placements.first().must_stop


def test_operators_choose_which_xids_close_a_card(poll, halls):
    Policy(application_xids=[94]).save()
    spared, moved = settle(halls.order(site="hall-b"), halls.order(site="hall-b"))
    poll(*with_xid(card(spared, 50), 94), *with_xid(card(moved, 50), 45))
    assert [each.placements.first().must_stop for each in (spared, moved)] == [False, True]


def test_an_empty_scrape_tells_operators_once(poll, halls):
    poll()
    poll()
    assert "cut off" in TelemetrySource.objects.get().fault
    assert Notification.objects.filter(user=halls.operator, topic="health").count() == 1


def test_operators_are_told_once_which_metrics_the_exporter_lacks(poll, halls):
    (order,) = settle(halls.order(site="hall-b"))
    series = card(order, 50)
    others = [
        (name, series[0][1], 0)
        for name in (
            "DCGM_FI_PROF_DRAM_ACTIVE",
            "DCGM_FI_PROF_GR_ENGINE_ACTIVE",
            "DCGM_FI_DEV_ROW_REMAP_FAILURE",
        )
    ]
    for shown in (series + others, (), series + others):
        poll(*shown)

    told = Notification.objects.get(user=halls.operator, subject__contains="lacks")
    page = signed_in(halls.operator).get(told.link).text
    for text in (told.body, page):
        assert re.findall(r"DCGM_\w+", text) == [
            "DCGM_FI_DEV_POWER_MGMT_LIMIT",
            "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL",
        ]
    poll(
        *series,
        *others,
        *(
            (name, series[0][1], 0)
            for name in ("DCGM_FI_DEV_POWER_MGMT_LIMIT", "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL")
        ),
    )
    assert "DCGM_" not in signed_in(halls.operator).get(told.link).text


def test_the_shipped_counters_are_those_that_berth_reads():
    lines = (CHECKOUT / "deploy/monitoring/dcgm-counters.csv").read_text().splitlines()
    rows = [line.split(", ") for line in lines if not line.startswith("#")]

    assert {name for name, _, _ in rows} == set(nvidia.VENDOR.exporter.metrics)


@pytest.mark.prometheus
@pytest.mark.parametrize("spell", [str.upper, str.lower])
def test_each_metric_is_asked_for_by_its_exact_name(halls, monkeypatch, spell):
    """Google's managed Prometheus refuses a pattern on `__name__`."""
    (order,) = settle(halls.order(site="hall-b"))
    asked, query = [], sources.query
    monkeypatch.setattr(sources, "query", lambda *given: asked.append(given[2]) or query(*given))
    with prometheus_server() as prometheus:
        prometheus.show(*((spell(name), labels, value) for name, labels, value in card(order, 80)))
        source = TelemetrySource.objects.create(pool=halls.pool_b, prometheus=prometheus.url)
        source_poll(source.pk, timezone.now())

    assert Activity.objects.get().peak_memory_mib == 2048
    assert {re.split(r"[{\[]", expression)[0].upper() for expression in asked} == set(
        nvidia.VENDOR.exporter.metrics
    )


@pytest.mark.prometheus
def test_use_and_egress_come_through_prometheus(halls):
    set_price("1", meter="egress")
    (order,) = settle(halls.order(site="hall-b"))
    order.placements.update(started_at=timezone.now() - timedelta(minutes=5))
    sent = {**pod_of(order), "cluster": "b"}
    with prometheus_server() as prometheus:
        for count in (0, 0, 10**9, 10**9):
            cards = [*card(order, 80, cluster="b"), *card(order, 0, cluster="other", UUID="GPU-other")]
            prometheus.show(*cards, *(("sent_bytes", {**sent, "container": name}, count) for name in "xy"))
        now = timezone.now()
        source = TelemetrySource.objects.create(
            pool=halls.pool_b,
            prometheus=prometheus.url,
            selector='cluster="b"',
            egress_metric="sent_bytes",
            egress_through=now - timedelta(hours=1),
        )
        source_poll(source.pk, now)
        for _ in range(2):
            egress_collect(source.pk, now + timedelta(minutes=3))
    use = GpuUse.objects.aggregate(busy=Sum("busy_gpu_s"), measured=Sum("measured_gpu_s"))
    assert use["busy"] / use["measured"] == pytest.approx(0.8)
    # `increase` extrapolates a little. Counting both containers would double it.
    assert 900_000 < LedgerLine.objects.get(item__meter="egress", order_id=order.pk).amount < 1_800_000


def amd_card(order, number, prefix="", **values):
    node = order.placement.assignments[0]["node"]
    where = {"hostname": node, "gpu_id": str(number), "gpu_partition_id": "0", **pod_of(order)}
    values = {"gfx_activity": 0, "umc_activity": 0, "used_vram": 2048, "power_usage": 130} | values
    return [(f"{prefix}gpu_{name}", where | {"serial_number": f"S{number}"}, n) for name, n in values.items()]


@pytest.mark.parametrize("prefix", ["", "amd_"])
def test_amds_exporter_measures_work_and_closes_and_reopens_a_card(poll, halls, prefix):
    (order,) = settle(halls.order(site="hall-b", gpus=2))
    poll(*amd_card(order, 0, prefix, gfx_activity=90), *amd_card(order, 1, prefix, gfx_activity=30))
    use = GpuUse.objects.aggregate(busy=Sum("busy_gpu_s"), measured=Sum("measured_gpu_s"))
    assert use["busy"] / use["measured"] == pytest.approx(0.6)
    assert TelemetrySource.objects.get().absent_metrics == ["gpu_ecc_uncorrect_total"]
    for failing in ({"ecc_uncorrect_total": 2}, {"health": 0}):
        poll(*[(name, labels | {"pod": ""}, n) for name, labels, n in amd_card(order, 2, prefix, **failing)])
        assert "The card is S2." in Device.objects.get(health="unhealthy").health_reason
        poll(*amd_card(order, 2, prefix, ecc_uncorrect_total=0, health=1))
        assert not Device.objects.filter(health="unhealthy").exists()


def test_an_amd_partition_is_never_idle_by_its_cards_figures(poll, halls):
    (order,) = settle(halls.order(site="hall-b"))
    type(order).objects.update(mig_profile="cpx_nps4")
    poll(*amd_card(order, 0))
    assert Activity.objects.get().quiet_s == 0
    type(order).objects.update(mig_profile="")
    poll(*amd_card(order, 0, power_usage=40))
    assert Activity.objects.get().quiet_s > 0
