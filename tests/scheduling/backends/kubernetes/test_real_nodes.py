"""Small orders on real nodes: cards, names, Services, volumes and private images."""

import httpx

from scheduling.logs.reading import log_tail
from scheduling.operations.equipment import ACTIVATE, DRAIN, MAINTAIN, equipment_operate
from scheduling.operations.inbox import inbox_rows
from scheduling.orders.restoring import volume_restore
from scheduling.orders.secrets import secret_set
from tests.scheduling.backends.kubernetes.rig import nodes_of


def test_a_job_gets_only_healthy_cards_also_after_its_kubelet_restarts(real_rig):
    rig = real_rig
    for node in rig.nodes.values():
        node.restart_kubelet()
        node.set_card(1, healthy=False)
    rig.until(lambda: all(node.healthy_cards() == 3 for node in rig.nodes.values()), "the cards to fail")

    order = rig.reach(rig.order(gpus=2, command=["sh", "-c", "echo $NVIDIA_VISIBLE_DEVICES"]), "succeeded")

    cards = rig.nodes[nodes_of(order)[0]].cards
    given = set(log_tail(order=order).strip().split(","))
    assert len(given) == 2
    assert given <= set(cards) - {cards[1]}
    rig.assert_clean()


def test_a_gang_on_two_nodes_meets_at_the_master_address(real_rig):
    script = """
        if [ $NODE_RANK = 0 ]; then nc -l -p $MASTER_PORT -e sh -c 'cat > /tmp/heard'; cat /tmp/heard
        else until hostname | nc $MASTER_ADDR $MASTER_PORT; do sleep 0.5; done; fi
    """
    order = real_rig.reach(real_rig.order(gpus=4, replicas=2, command=["sh", "-c", script]), "succeeded")

    assert sorted(nodes_of(order)) == ["n1", "n2"]
    assert log_tail(order=order) == "replica-1\n"


def test_a_service_from_a_private_image_serves_what_a_job_left_on_a_volume(real_rig):
    rig = real_rig
    image = rig.registry.add("vision/server", login=("robot", "hunter2"))
    login = {"type": "registry", "server": rig.registry.host, "username": "robot", "value": "hunter2"}
    secret_set(actor="test", project=rig.halls.vision, name="pull", **login)
    volumes = {"/data": rig.running("volume", storage_gib=1).pk}
    rig.reach(rig.order(volumes=volumes, command=["sh", "-c", "echo weights > /data/model"]), "succeeded")

    command = ["httpd", "-f", "-p", "8000", "-h", "/data"]
    order = rig.running(
        "inference", image=image, registry_credential="pull", command=command, ports=[8000], volumes=volumes
    )

    def fetch():
        try:
            return httpx.get(f"http://{rig.address(order)}:8000/model", trust_env=False).text
        except httpx.TransportError:
            return None

    assert rig.until(fetch) == "weights\n"


def test_a_volume_keeps_its_files_through_a_drain_and_a_deletion_until_it_is_purged(real_rig):
    rig = real_rig
    volume = rig.running("volume", storage_gib=1)
    mount = {"volumes": {"/data": volume.pk}}
    rig.reach(rig.order(**mount, command=["sh", "-c", "echo weights > /data/model"]), "succeeded")
    node = rig.node(nodes_of(volume)[0])

    equipment_operate(actor="test", operation=DRAIN, targets=[node])
    assert [found.rows for found in inbox_rows() if found.kind == "drained_node"] == [[node]]
    equipment_operate(actor="test", operation=MAINTAIN, targets=[node])
    rig.cancel(volume)
    rig.reach(volume_restore(actor="test", order=volume), "running")
    reader = rig.reach(rig.order(**mount, command=["cat", "/data/model"]), "succeeded")
    assert (log_tail(order=reader), nodes_of(reader) == [node.name]) == ("weights\n", False)

    equipment_operate(actor="test", operation=ACTIVATE, targets=[node])
    rig.cancel(volume)
    rig.purge(volume)
    assert f"volume-{volume.pk}" not in [
        claim["metadata"]["name"] for claim in rig.objects("persistentvolumeclaims")
    ]


def test_while_the_device_plugins_restart_work_runs_on_and_orders_wait(real_rig):
    rig = real_rig
    running = rig.running(gpus=4, command=["sh", "-c", "trap exit TERM; sleep 999 & wait"])
    for node in rig.nodes.values():
        node.device_plugin.kill()
        node.restart_kubelet()
    usable = rig.pool.nodes.filter(unschedulable="", devices__present=True)
    rig.until(lambda: not usable.exists(), "Berth to see that no card is offered")

    waiting = rig.order(gpus=4, command=["true"])
    for node in rig.nodes.values():
        node.device_plugin.start()

    rig.reach(waiting, "succeeded")
    rig.reach(running, "running")
    assert running.placements.count() == 1
