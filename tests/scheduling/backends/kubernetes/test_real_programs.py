"""PyTorch, JupyterLab and an HTTP service on real nodes, each charged for its containers' own times."""

import os
from itertools import groupby

import pytest

from accounts.tokens import token_create
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.views import view_pod
from scheduling.logs.reading import log_tail
from scheduling.orders.actions import order_pause, order_resume
from scheduling.orders.updates import order_update
from tests import workloads
from tests.scheduling.backends.kubernetes.rig import charged_seconds, nodes_of
from tests.services.gateway import local_gateway
from tests.services.pools import real_pool
from tests.services.python_images import python_image
from tests.workloads import journeys


def test_torchrun_is_preempted_and_resumes_from_its_checkpoint(real_rig, science_image):
    rig = real_rig
    image = rig.registry.add("training", workloads.training_image(science_image))
    volumes = {"/data": rig.running("volume", storage_gib=1).pk}
    most_of_a_node = {"cpus": os.cpu_count() * 0.75}
    order = rig.running(
        image=image, plan="preemptible", volumes=volumes, **most_of_a_node, **workloads.TRAINING
    )
    assert sorted(nodes_of(order)) == ["n1", "n2"]
    rig.until(lambda: "training" in workloads.training_events(log_tail(order=order)), "training to begin")

    rig.reach(rig.order(command=["true"], **most_of_a_node), "succeeded")
    rig.reach(order, "succeeded")

    assert order.preemptions == 1
    workloads.assert_training_resumed(*(log_tail(order=order, attempt=attempt) for attempt in (1, 2)))
    assert charged_seconds(order) == rig.seconds_run(order) > 0


def test_torchrun_trains_from_an_uploaded_folder_and_files_come_back(cluster, science_image, tmp_path):
    with real_pool("kubernetes", cluster) as pool:
        order = journeys.train_from_a_folder(pool, science_image, tmp_path / "torch", "--cpus", 0.9)
        replicas = [{names.ORDER: str(order["id"]), names.POOL: "1", names.REPLICA: each} for each in "01"]
        starts, ends = zip(*(cluster.container_times(labels)[-1] for labels in replicas), strict=True)
        lines = pool.portal.chargeback("operator", order["started_at"][:7], "lines.csv")
        charged = sum(float(line["quantity"]) for line in lines if line["unit"] == "GPU-Hours") * 3600 / 2
        assert charged == pytest.approx((max(ends) - max(starts)).total_seconds(), abs=0.1)

        journeys.keep_what_a_cancelled_job_wrote(pool, tmp_path / "job")
        journeys.copy_through_a_volume(pool, tmp_path / "volume")
        lacking = pool.order(image="busybox:typo", outputs=["out"])
        assert "was not found" in journeys.reach(pool, lacking, "failed")["reason"]["message"]
        assert "Traceback" not in pool.portal.server.output()


def test_a_chain_prepares_trains_and_evaluates_over_restarts_of_berth(cluster, science_image, tmp_path):
    with real_pool("kubernetes", cluster) as pool:
        journeys.run_a_chain_over_restarts(pool, science_image, tmp_path, "--cpus", 0.9)
        assert "Traceback" not in pool.portal.server.output()


def test_a_file_in_jupyterlabs_home_survives_stop_and_resume(real_rig, science_image):
    rig = real_rig
    image = rig.registry.add("notebook", workloads.notebook_image(science_image))
    order = rig.running("notebook", image=image, **workloads.NOTEBOOK)

    def jupyter():
        lab = workloads.Jupyter(f"http://{rig.address(order)}:8888", order.access_token)
        rig.until(lab.is_up, "JupyterLab")
        return lab

    assert jupyter().needs_its_token()
    jupyter().write("notes.txt", "kept")
    rig.reach(order_pause(actor="test", order=order), "stopped")
    order = rig.reach(order_resume(actor="test", order=order), "running")

    assert jupyter().read("notes.txt") == "kept"
    rig.cancel(order)
    assert charged_seconds(order) == rig.seconds_run(order) > 0


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_service_is_updated_under_steady_requests_and_drops_none(real_rig, replicas):
    rig = real_rig
    image = rig.registry.add("service", workloads.service_image(python_image("plain")))
    order = rig.running("inference", image=image, replicas=replicas, **workloads.SERVICE)

    def serving():
        pods = rig.objects("pods", labelSelector=f"berth/service={order.pk}")
        return [(pod["metadata"]["labels"]["berth/revision"], view_pod(pod).ready) for pod in pods]

    token = token_create(actor="test", user=rig.halls.vision_dev, name="test")[1]
    with (
        local_gateway() as gateway,
        workloads.steady_requests(f"http://order-{order.pk}-8000.localhost:{gateway.port}", token) as at_url,
        workloads.steady_requests(f"http://{rig.address(order)}:8000") as in_cluster,
    ):
        rig.until(lambda: serving() == [("1", True)] * replicas)
        rig.until(lambda: at_url[-20:] == in_cluster[-20:] == ["1"] * 20)
        at_url.clear()
        in_cluster.clear()
        order_update(actor="test", order=order, env={"VERSION": "2"})
        rig.until(lambda: serving() == [("2", True)] * replicas, "the update")
        rig.until(lambda: not order.children.live().exists(), "the surge replica to go")

    for answers in (at_url, in_cluster):
        assert set(answers) == {"1", "2"}, [(answer, len([*run])) for answer, run in groupby(answers)]
        assert answers[-1] == "2"
    assert order.children.count() == (replicas == 1)
    rig.cancel(order)
    for each in (order, *order.children.all()):
        assert charged_seconds(each) == rig.seconds_run(each) > 0
    rig.assert_clean()
