from scheduling.models import Allocation, Policy


def health(host):
    return [(device.uuid[-1], device.health_reason) for device in host.node.devices.filter(present=True)]


def drop_card(host, index):
    del host.inventory["cards"][index]
    host.inventory["links"] = [["X"]]


def test_inventory_becomes_a_node_with_its_model_and_topology(fleet):
    node = fleet.add().node
    assert (str(node.gpu_model), node.cpus, node.address, node.closed) == (
        "H100-80GB",
        64000,
        "n1.example",
        None,
    )
    assert list(node.devices.values_list("index", "nvlink", "socket")) == [(0, 0, 0), (1, 0, 0)]


def test_a_host_tells_its_drivers_cuda_version(fleet):
    host = fleet.add()
    host.inventory["cuda_version"] = "12.8"
    host.report()
    assert host.node.cuda_version == "12.8"


def test_a_host_tells_its_architecture_and_an_older_agent_leaves_it_as_it_is(fleet):
    host = fleet.add()
    for machine, architecture in (("aarch64", "arm64"), ("", "arm64"), ("ppc64le", "other")):
        host.inventory["architecture"] = machine
        host.report()
        assert host.node.architecture == architecture


def test_a_failing_card_moves_its_order_and_an_operator_is_told(fleet):
    host = fleet.add()
    order = fleet.run()
    (index,) = order.placement.assignments[0]["devices"]
    host.report(xids=[{"uuid": f"GPU-n1-{index}", "xid": 43}])
    assert fleet.settle(order).placements.count() == 1
    host.report(xids=[{"uuid": f"GPU-n1-{index}", "xid": 79}])
    spare = fleet.add("n2")
    fleet.settle()
    fleet.clock.shift(30)
    assert fleet.settle(order).state == "running"
    assert not Allocation.objects.filter(device__node=host.id, device__index=index).exists()
    assert f"n1 GPU {index} is unhealthy" in fleet.told("operator")
    assert len(host.work) + len(spare.work) == 1


def test_an_xid_stands_until_the_host_restarts(fleet):
    host = fleet.add()
    host.report(xids=[{"uuid": "GPU-n1-1", "xid": 48}])
    host.inventory["cpus"] = 32
    host.report()
    assert health(host) == [("0", ""), ("1", "The driver reported XID 48.")]
    host.inventory["boot_id"] = "second"
    host.report()
    assert health(host) == [("0", ""), ("1", "")]


def test_operators_choose_which_xids_close_a_card(fleet):
    Policy(application_xids=[94]).save()
    host = fleet.add()
    host.report(xids=[{"uuid": "GPU-n1-0", "xid": 94}, {"uuid": "GPU-n1-1", "xid": 45}])
    assert health(host) == [("0", ""), ("1", "The driver reported XID 45.")]


def test_cards_are_known_by_uuid_and_a_new_one_takes_a_lost_ones_place(fleet):
    host = fleet.add()
    first, second = host.inventory["cards"]
    drop_card(host, 0)
    second["index"] = 0
    host.report()
    assert health(host) == [("0", "The driver has lost it."), ("1", "")]
    host.inventory |= {"cards": [second, first | {"uuid": "GPU-n1-9", "index": 1}], "links": [["NV"] * 2] * 2}
    host.report()
    assert health(host) == [("9", ""), ("1", "")]


def test_a_host_without_a_driver_says_so_keeps_its_work_and_comes_back(fleet):
    host = fleet.add()
    order, working = fleet.run(), dict(host.inventory)
    host.inventory |= {"driver": "", "problem": "No driver.", "cards": [], "links": []}
    host.report()
    waiting = fleet.settle(fleet.submit())
    assert (host.node.unschedulable, waiting.state) == ("No driver.", "queued")
    assert fleet.told("operator") == ["n1 cannot run work"]
    host.inventory = working
    assert (fleet.settle(waiting).state, fleet.settle(order).placements.count()) == ("running", 1)


def pass_time(fleet, seconds, hosts):
    for _ in range(seconds // 60):
        fleet.clock.shift(60)
        for host in hosts:
            host.report()
        fleet.settle(rounds=1, hosts=hosts)


def test_a_three_second_gap_fails_nothing(fleet):
    host = fleet.add()
    order = fleet.run()
    fleet.clock.shift(33)
    assert (fleet.settle(order, hosts=[]).state, host.node.closed) == ("running", None)


def test_a_silent_host_is_closed_then_given_up_and_cleared_when_it_returns(fleet):
    silent = fleet.add("n1")
    order = fleet.run()
    spare = fleet.add("n2")
    pass_time(fleet, 120, [spare])
    assert (silent.node.closed, order.placements.count()) == ("cordoned", 1)
    pass_time(fleet, 420, [spare])
    assert fleet.settle(order, hosts=[spare]).placement.assignments[0]["node"] == "n2"
    assert "n1 is lost" in fleet.told("operator")
    assert Allocation.objects.filter(device__node=silent.id).exists()
    fleet.settle()
    assert (silent.node.closed, silent.work) == (None, {})
    assert not Allocation.objects.filter(device__node=silent.id).exists()


def test_a_lost_host_is_charged_to_its_last_report(fleet):
    silent = fleet.add("n1")
    order = fleet.run()
    spare = fleet.add("n2")
    pass_time(fleet, 60, [silent, spare])
    run = order.placement
    pass_time(fleet, 420, [spare])
    run.refresh_from_db()
    assert (run.abandoned, (run.ended_at - run.started_at).total_seconds()) == (True, 60)


def test_the_portals_own_outage_is_not_held_against_its_hosts(fleet):
    host = fleet.add()
    order = fleet.run()
    fleet.clock.shift(3 * 3600)
    fleet.settle(hosts=[], rounds=1)
    assert fleet.settle(order).state == "running"
    pass_time(fleet, 600, [])  # The workers run, but the web server is down.
    assert (fleet.settle(order).state, order.placements.count(), host.node.closed) == ("running", 1, None)
