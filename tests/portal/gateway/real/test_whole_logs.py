"""Whole logs on real nodes and on hosts with podman."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.services.browser import chromium, open_page
from tests.services.pools import BERTHCTL
from tests.services.processes import wait_until

PADDING = "." * 80
# The first half fills the kubelet's file, which nobody could read if it were rotated before it is followed.
# Berth is killed in the second, and the job ends without it.
COUNTING = f""": counting
    echo 1 {PADDING}
    until [ -e /followed ]; do sleep 0.1; done
    seq 2 100000 | sed 's/$/ {PADDING}/'
    until [ -e /go ]; do sleep 0.1; done
    for start in $(seq 100001 1000 199001); do seq $start $((start + 999)); usleep 40000; done
"""
RETRIED = r"""
    printf 'in two '; sleep 1; echo pieces; sleep 0.2; printf 'caf\351\n' >&2; sleep 0.2
    head -c 40000 /dev/zero | tr '\0' x; echo; printf "replica $NODE_RANK"; sleep 2; exit 3
"""


def has_rotated(pool, order):
    search = f"find /var/log/pods -path '*_order-{order['id']}-run-*' -name '0.log.*'"
    return any(node.machine.run(search).strip() for node in pool.cluster.nodes.values())


def containers(pool, order):
    """Whether each of its containers runs."""
    if pool.backend == "kubernetes":
        pods = pool.cluster.plane.items("/api/v1/pods", labelSelector=f"berth/order={order['id']}")
        return [pod["status"]["phase"] == "Running" for pod in pods]
    listed = "".join(
        host.podman("ps", "--all", "--no-trunc", "--format={{.State}} {{.Command}}") for host in pool.hosts
    )
    return [state == "running" for state in re.findall(r"^(\w+) .*: counting", listed, re.MULTILINE)]


def test_200_000_lines_are_followed_and_kept_exactly_with_berth_killed_halfway(real_pool, tmp_path):
    pool, followed = real_pool, tmp_path / "followed"
    expected = [f"{n} {PADDING}" if n <= 100_000 else str(n) for n in range(1, 200_001)]
    order = pool.running(COUNTING)
    with followed.open("wb") as file:
        follower = subprocess.Popen(
            [*BERTHCTL, "logs", "-f", str(order["id"])], stdout=file, env=pool.environment()
        )
    try:
        wait_until(followed.read_text, "the first line", 120)
        assert pool.berthctl("exec", order["id"], "--", "touch", "/followed").returncode == 0
        wait_until(lambda: f"\n100000 {PADDING}\n" in followed.read_text(), "the first half", 180, 0.5)
        if pool.backend == "kubernetes":
            wait_until(lambda: has_rotated(pool, order), "the kubelet to rotate the log", 60, 0.5)
        assert pool.berthctl("exec", order["id"], "--", "touch", "/go").returncode == 0
        wait_until(lambda: "\n100001\n" in followed.read_text(), "the second half to begin", 120)
        agents = [host.agent for host in getattr(pool, "hosts", ())]
        for process in (pool.portal.server, *agents):
            process.kill()
        wait_until(lambda: containers(pool, order) == [False], "the job to end", 180, 0.5)
        for process in (*agents, pool.portal.server):
            process.start()
        assert follower.wait(300) == 0
    finally:
        follower.kill()

    assert followed.read_text().splitlines() == expected
    wait_until(lambda: not containers(pool, order), "the container to be removed", 120, 0.5)
    assert pool.berthctl("logs", order["id"]).stdout == followed.read_bytes()
    assert pool.portal.api("viewer").get(f"orders/{order['id']}/logs/?lines=2").text == "199999\n200000\n"


def test_a_retry_keeps_the_failed_attempts_log_and_a_cancel_the_last_words(real_pool):
    pool = real_pool
    retried = pool.order(RETRIED, replicas=2, max_retries=1)["id"]
    polite = pool.running("trap 'sleep 1; echo saved; exit' TERM; echo training; while :; do sleep 0.1; done")
    with pool.client() as client:
        lines = client.follow(polite["id"])
        assert next(lines) == "training\n"
        client.cancel(polite["id"])
        assert list(lines) == ["saved\n"]

    output = b"in two pieces\ncaf\xe9\n%s\nreplica %%d\n" % (b"x" * 40_000)
    both = pool.berthctl("logs", "-f", retried, "--attempt", "all")
    assert (both.stdout, both.stderr) == (2 * (output % 0), b"Attempt 2 begins.\n")
    assert pool.berthctl("logs", retried, "--attempt", 1, "--replica", 1).stdout == output % 1
    last = pool.berthctl("logs", retried, "--all-replicas", "--tail", 1, "--timestamps").stdout.splitlines()
    assert sorted((line[:6], line[35:]) for line in last) == [
        (b"[0] 20", b"replica 0"),
        (b"[1] 20", b"replica 1"),
    ]


@pytest.mark.browser
@pytest.mark.only_on("baremetal")
def test_the_page_follows_searches_and_downloads(real_pool):
    pool, errors = real_pool, []
    script = "seq 3000 | sed 's/^/step /'; until [ -e /go ]; do sleep 0.1; done; echo '<b>done</b>'"
    order = pool.running(script)
    with chromium() as browser, open_page(browser, errors) as page:
        pool.log_in(page, "viewer")
        page.goto(f"{pool.portal.url}/orders/{order['id']}/")
        log, search = page.get_by_role("log"), page.get_by_label("Search the whole log")
        expect(log).to_contain_text("step 3000", timeout=60_000)
        pool.berthctl("exec", order["id"], "--", "touch", "/go")
        expect(page.locator("#order-state")).to_have_text("Succeeded", timeout=120_000)
        expect(log).to_contain_text("<b>done</b>", timeout=60_000)
        assert log.text_content() == "".join(f"step {n}\n" for n in range(1002, 3001)) + "<b>done</b>\n"
        search.fill("STEP 999")
        expect(log).to_have_text("step 999", timeout=60_000)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download", exact=True).click()
        assert download.value.path().read_bytes() == pool.berthctl("logs", order["id"]).stdout
    assert errors == []
