"""Signals, extensions and scaling, in real containers."""

import time

from tests.services.processes import wait_until

PATIENCE_S = 120


def test_a_job_is_signalled_ahead_of_each_limit_and_a_service_scales_around_its_first_replica(real_pool):
    loop = "trap exit TERM; while :; do sleep 1 & wait $!; done"
    with real_pool.client() as client:
        model = real_pool.order(f"date +%s > /tmp/born; httpd -p 8000; echo up; {loop}", "model", replicas=2)[
            "id"
        ]
        terms = {"time_limit_s": 600, "signal": "USR1", "signal_before_s": 598, "outputs": ["/tmp"]}
        job = real_pool.running(f"trap 'echo saving' USR1; {loop}", **terms)["id"]
        wait_until(lambda: client.logs(job) == "saving\n", "the signal", PATIENCE_S, 1)
        ran_s = 600 - int(client.get(job).due_at.timestamp() - time.time())
        # There is a second signal only if its time is still ahead when this has been carried out.
        client.update(job, time_limit_s=600 + ran_s + 13)

        wait_until(lambda: client.get(model).state == "running", "the service", PATIENCE_S, 1)
        born = real_pool.berthctl("exec", model, "--", "cat", "/tmp/born").stdout
        client.update(model, replicas=1)
        wait_until(lambda: client.logs(job) == "saving\n" * 2, "the second signal", PATIENCE_S, 1)
        wait_until(lambda: len(client.get(model).placement.replicas) == 1, "a replica to go", PATIENCE_S, 1)
        assert real_pool.berthctl("exec", model, "--", "cat", "/tmp/born").stdout == born != b""
        assert (client.logs(model, replica=1), client.get(model).state) == ("up\n", "running")
        assert client.get(job).state == "running"

        client.update(model, replicas=2)
        [extra] = [order for order in client.orders(state="live") if order.raw["parent"] == model]
        wait_until(lambda: client.logs(extra) == "up\n", "a new replica", PATIENCE_S, 1)
        assert real_pool.berthctl("exec", model, "--", "cat", "/tmp/born").stdout == born
        for order in (job, model):
            client.cancel(order)
        assert client.wait(job, timeout_s=PATIENCE_S).state == "cancelled"
