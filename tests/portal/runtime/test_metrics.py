import json
import re
import subprocess

import httpx
import pytest
import yaml
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from billing.accrual import metering_catch_up
from portal.runtime.observability.tasks import heartbeat, tally
from scheduling import tasks
from scheduling.cycle.run import cycle_run
from scheduling.models import GpuUse, IdleNotice, Node, Quota, ScaleUp
from scheduling.orders.evidence import Cause, Ending, Observation
from scheduling.orders.observing import observations_record
from tests.billing.books import HOUR, later
from tests.builders import Halls, settle
from tests.services.processes import Process, free_port, wait_until
from tests.services.programs import CHECKOUT, find_program

H100, TOKEN = "H100-80GB", "scrape-me"
MONITORING = CHECKOUT / "deploy" / "monitoring"


@pytest.fixture(autouse=True)
def _token(settings):
    settings.BERTH_METRICS_TOKEN = TOKEN


def exposition():
    return Client().get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).content.decode()


def scrape():
    """By the name without its prefix, followed by the labels' values in the order of the labels' names."""
    return {
        " ".join(
            [sample.name.removeprefix("berth_"), *map(sample.labels.get, sorted(sample.labels))]
        ): sample.value
        for family in text_string_to_metric_families(exposition())
        for sample in family.samples
    }


def assert_shows(expected):
    found = scrape()
    assert {name: found.get(name) for name in expected} == pytest.approx(expected)


def count_events(clock):
    for _ in range(2):
        clock.shift(15)
        tally()


def test_metrics_need_the_token_and_are_off_without_one(db, settings):
    for header in ("", "Bearer ", "Bearer wrong", f"Basic {TOKEN}", "Bearer é"):
        assert Client().get("/metrics", headers={"Authorization": header}).status_code == 401
    assert scrape()["orders queued"] == 0
    settings.BERTH_METRICS_TOKEN = ""
    assert Client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


def test_gauges_show_the_queue_the_fleet_and_the_books_and_name_no_tenant(clock, halls):
    running, _, _ = settle(*(halls.order(gpu_model=H100, gpus=8) for _ in range(3)))
    Node.objects.filter(name="a-01").update(quarantined=True)
    IdleNotice.objects.create(placement=running.placement, warned_at=later(0))
    clock.shift(2 * HOUR + 100)
    owner = {"placement": running.placement, "project": halls.vision, "pool": halls.pool_b}
    GpuUse.objects.create(
        step_s=300, start_s=later(-400).timestamp(), measured_gpu_s=2400, busy_gpu_s=600, **owner
    )
    metering_catch_up(later(-HOUR - 100))
    assert_shows(
        {
            **{"orders running": 2, "queue_depth on-demand quota": 1, "queue_gpus": 8},
            **{"queue_longest_wait_seconds": 7300, "pool_up b-h100": 1, "gpus_unhealthy L40S a-l40s": 4},
            **{"gpus H100-80GB b-h100": 32, "gpus_allocated H100-80GB b-h100": 16, "gpus_idle b-h100": 8},
            **{
                "gpus_measured b-h100": 8,
                "gpus_busy b-h100": 2,
                "month_unused_gpu_seconds commitment": 8 * HOUR,
            },
            **{"metering_lag_seconds": 3700, "accounting_problems": 0},
        }
    )
    assert not re.search(r"\b(research|vision|language)", exposition())


def test_events_are_counted_once(clock, halls):
    tally()
    Quota.objects.all().delete()
    orders = [halls.order(gpu_model=H100, gpus=8, plan="preemptible") for _ in range(4)]
    clock.shift(20)
    cycle_run()
    clock.shift(4)
    settle(*orders)
    ScaleUp.objects.create(
        pool=halls.pool_a, nodes=1, outstanding=0, state="arrived", asked_at=later(-90), ended_at=later(0)
    )
    IdleNotice.objects.create(placement=orders[0].placement, warned_at=later(0))
    count_events(clock)
    assert_shows(
        {
            **{
                "queue_wait_seconds_bucket 5": 0,
                "queue_wait_seconds_bucket 30": 4,
                "queue_wait_seconds_sum": 80,
            },
            **{"provisioning_seconds_count": 4, "provisioning_seconds_sum": 16},
            **{"node_provisioning_seconds_sum": 90, "idle_gpu_seconds_total": 8 * 54},
        }
    )
    settle(halls.order(halls.language, plan="committed"))
    lost = halls.order(gpu_model="L40S")
    cycle_run()
    lost.refresh_from_db()
    observations_record([Observation(lost.placement_id, ending=Ending(later(0), Cause.REFUSED), gone=True)])
    for _ in range(2):
        count_events(clock)
        assert_shows({"preemptions_total": 1, "placement_failures_total start_failed": 1})


def test_a_worker_reports_its_cycles_and_failures_with_its_heartbeat(halls, monkeypatch):
    heartbeat("cycle")
    before = scrape()
    tasks.cycle.apply()
    monkeypatch.setattr(tasks, "cycle_run", lambda: 1 / 0)
    tasks.cycle.apply()
    heartbeat("cycle")
    assert_shows({name: before[name] + 1 for name in ("cycle_seconds_count", "task_failures_total")})
    assert scrape()["worker_silent_seconds cycle"] < 60 < scrape()["worker_silent_seconds backends"]


def queries():
    rules = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"][0]["rules"]
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    return [each["expr"] for each in rules + [target for panel in panels for target in panel["targets"]]]


def test_alerts_the_dashboard_and_the_manual_name_the_metrics_that_exist(halls):
    served = {family.name for family in text_string_to_metric_families(exposition())}

    def named(text):
        return {re.sub("_(total|bucket|count)$", "", name) for name in re.findall(r"berth_\w+", text)}

    manual = (CHECKOUT / "docs/deployment/monitoring.md").read_text()
    assert named(" ".join(queries())) <= served == named(manual)


def promtool(*arguments, **options):
    done = subprocess.run([find_program("promtool"), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.prometheus
def test_promtool_accepts_the_metrics_and_each_alert_fires_only_when_it_should(halls, tmp_path):
    promtool("check", "metrics", input=exposition())
    promtool("check", "rules", MONITORING / "alerts.yml")
    healthy_and_not = {
        "BerthDown": ('up{job="berth"}', "1+0x40", "0+0x40"),
        "BerthWorkerSilent": ('berth_worker_silent_seconds{queue="cycle"}', "5+0x40", "0+60x40"),
        "BerthCyclesStopped": ("berth_cycle_seconds_count", "0+30x40", "7+0x40"),
        "BerthCyclesSlow": ('berth_cycle_seconds_bucket{le="1"}', "0+30x40", "0+10x40"),
        "BerthTasksFailing": ("berth_task_failures_total", "3+0x40", "0+1x40"),
        "BerthPoolUnreachable": ('berth_pool_up{pool="a"}', "1+0x40", "0+0x40"),
        "BerthGpusUnhealthy": ('berth_gpus_unhealthy{pool="a",gpu_model="L4"}', "3+0x40", "4+0x40"),
        "BerthPlacementsFailing": ('berth_placement_failures_total{reason="failover"}', "9+0x40", "0+1x40"),
        "BerthTeardownFailing": ("berth_teardowns_failing", "0+0x40", "1+0x40"),
        "BerthOrderWaitsLong": ("berth_queue_longest_wait_seconds", "0+60x40", "345600+60x40"),
        "BerthMeteringLate": ("berth_metering_lag_seconds", "1260+60x40", "3600+60x40"),
        "BerthAccountingProblems": ("berth_accounting_problems", "0+0x40", "2+0x40"),
    }
    assert set(re.findall(r"alert: (\w+)", (MONITORING / "alerts.yml").read_text())) == set(healthy_and_not)
    constant = {f'berth_cycle_seconds_bucket{{le="{bound}"}}': "0+30x40" for bound in ("5", "+Inf")}
    constant['berth_gpus{pool="a",gpu_model="L4"}'] = "32+0x40"

    def case(firing):
        series = constant | {
            name: values[alert == firing] for alert, (name, *values) in healthy_and_not.items()
        }
        expected = [{"labels": f'{{alertname="{firing}"}}', "value": 1}] if firing else []
        check = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "40m"}
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [check | {"exp_samples": expected}],
        }

    cases = {
        "rule_files": [str(MONITORING / "alerts.yml")],
        "tests": list(map(case, [None, *healthy_and_not])),
    }
    (tmp_path / "cases.yml").write_text(yaml.safe_dump(cases))
    promtool("test", "rules", tmp_path / "cases.yml")


@pytest.mark.prometheus
def test_prometheus_scrapes_with_the_token_and_answers_every_query(live_server, tmp_path):
    settle(Halls().order(gpus=4))
    job = {"job_name": "berth", "scrape_interval": "2s", "authorization": {"credentials": TOKEN}}
    job["static_configs"] = [{"targets": [f"127.0.0.1:{live_server.thread.port}"]}]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    server = Process([find_program("prometheus"), *options], tmp_path / "log", cwd=tmp_path)

    def ask(query):
        answer = httpx.get(
            f"http://{address}/api/v1/query", params={"query": query}, trust_env=False, timeout=60
        )
        return answer.raise_for_status().json()["data"]["result"]

    try:
        server.wait_until_ready(lambda: "ready to receive web requests" in server.output())
        (allocated,) = wait_until(lambda: ask("sum(berth_gpus_allocated)"), "a scrape", timeout=180, every=1)
        assert allocated["value"][1] == "4"
        for query in queries():
            ask(query)
    finally:
        server.stop()
