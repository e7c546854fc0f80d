"""An agent's line to the gateway, with a scripted agent at its other end; and leased machines, which have none."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core import signing
from django.utils import timezone
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from common.errors import Refusal
from portal.gateway import holding
from scheduling.backends.baremetal import tunnels
from scheduling.backends.baremetal.agents import agent_revoke
from scheduling.backends.baremetal.lines import WINDOW
from scheduling.backends.frames import END, OPEN, OPENED, frame
from scheduling.backends.replicas import order_replica
from scheduling.models import Agent, Machine, Node
from tests.agent.fleet import Fleet
from tests.services.gateway import local_gateway
from tests.services.namespaces import private_network
from tests.services.processes import wait_until


@pytest.fixture
def fleet(transactional_db):
    return Fleet(None)


@pytest.fixture
def gateway(fleet, monkeypatch):
    monkeypatch.setattr(holding, "RECHECK_S", 0.05)
    with local_gateway() as gateway:
        yield gateway


def dial(gateway, path, secret):
    headers = {"Authorization": f"Bearer {secret}"}
    return connect(f"ws://127.0.0.1:{gateway.port}{path}", additional_headers=headers, proxy=None)


def line_of(gateway, host, credential=None):
    return dial(gateway, f"/agent/v1/nodes/{host.id}/line/", credential or host.credential)


async def output_of(replica):
    async with await replica.run(["true"]) as command:
        return await command.read(), await command.read(), command.exit_code


def test_a_worker_reaches_a_host_through_the_gateway_that_has_its_line(fleet, gateway):
    host = fleet.add(protocol=3)
    other, order = fleet.add("n2", gpus=0, protocol=3), fleet.run()
    with pytest.raises(InvalidStatus, match="401"), line_of(gateway, host, other.credential):
        pass
    with line_of(gateway, host) as line, ThreadPoolExecutor(1) as worker:
        for answers, outcome in (
            ([bytes([OPENED]), b"\1out", frame(END, exit_code=4)], ((1, b"out"), None, 4)),
            ([bytes([OPENED]), bytes([END]) + b"{"], "was lost"),
            ([frame(END, problem={"code": "forbidden", "detail": "No.", "status": 401})], "No."),
        ):
            asking = worker.submit(asyncio.run, output_of(order_replica(order)))
            while (opening := line.recv(30))[4] != OPEN:
                pass
            assert f'"key": "{order.placement_id}-0"'.encode() in opening
            for answer in answers:
                line.send(opening[:4] + answer)
            if isinstance(outcome, str):
                # A host cannot make a client believe that its token is bad.
                assert (outcome in asking.exception(30).message, asking.exception().status) == (True, 503)
            else:
                assert asking.result(30) == outcome

        agent_revoke(actor="test", node=host.node)
        wait_until_closed(line)


def wait_until_closed(socket):
    with pytest.raises(ConnectionClosed):  # noqa: PT012
        while True:
            socket.recv(30)


def test_a_host_that_overruns_its_window_loses_its_line(fleet, gateway):
    host = fleet.add(protocol=3)

    async def unread_stream():
        return tunnels.stream_here(host.id).number

    with line_of(gateway, host) as line:
        wait_until(lambda: Agent.objects.get().gateway_url == gateway.url, "the line")
        number = gateway.call(unread_stream())
        for _ in range(6):  # The last overruns it. One more could find the line closed.
            line.send(number + b"\1" * (WINDOW // 4))
        wait_until_closed(line)


def test_the_relay_passes_on_only_what_its_ticket_names(fleet, gateway):
    host, opening = fleet.add(protocol=3), frame(OPEN, key="1-0", port=80)
    named = [host.id, tunnels.opening_digest(opening)]
    with line_of(gateway, host) as line:
        wait_until(lambda: Agent.objects.get().gateway_url, "the line")
        for forged in (
            host.credential,
            signing.dumps(named),
            signing.dumps(named, "key", tunnels.TICKET_SALT),
        ):
            with pytest.raises(InvalidStatus, match="401"), dial(gateway, tunnels.RELAY_PATH, forged):
                pass
        for sent in (frame(OPEN, key="2-0", port=80), opening):
            with dial(gateway, tunnels.RELAY_PATH, signing.dumps(named, salt=tunnels.TICKET_SALT)) as relay:
                relay.send(sent)
        while (message := line.recv(30))[4] != OPEN:
            pass
        assert message[4:] == opening


def test_a_host_without_a_line_is_refused_in_words(fleet, monkeypatch):
    monkeypatch.setattr(tunnels, "RECONNECT_WAIT_S", 0.1)
    host = fleet.add(protocol=2)
    order = fleet.run()
    with pytest.raises(Refusal, match="agent on this order's host is too old"):
        order_replica(order)
    host.inventory["protocol"] = 3
    host.report()
    with pytest.raises(Refusal, match="host is not connected"):
        asyncio.run(output_of(order_replica(order)))


@pytest.mark.slow
def test_a_leased_machine_is_reached_at_its_own_address_while_it_is_leased(fleet, monkeypatch):
    host = fleet.add()
    run = fleet.run().placement
    leased = {"state": "leased", "placement": run, "leased_at": timezone.now()}
    Machine.objects.create(node=host.node, redfish_url="https://bmc.invalid/", **leased)
    machine = tunnels.LeasedMachine(run.pk)

    async def greeting(port):
        async with await machine.connect(port) as connection:
            with listener.accept()[0] as accepted:
                accepted.sendall(b"SSH-2.0")
            return await connection.read()

    def attempt(address, port=22):
        Node.objects.update(address=address)
        return asyncio.run(greeting(port))

    async def inline(function):
        """The database's threads are shared with other tests, and must not be born on this network."""
        return await asyncio.to_thread(function)

    monkeypatch.setattr(tunnels, "in_database", inline)
    with private_network() as network, network.entered(), socket.create_server(("", 22)) as listener:
        assert attempt(network.address) == b"SSH-2.0"
        with pytest.raises(Refusal, match="listens on port 23"):
            attempt(network.address, 23)
        for own in ("localhost", "0.0.0.0", "::ffff:127.0.0.1"):
            with pytest.raises(Refusal, match="not one that Berth connects to"):
                attempt(own)
        Machine.objects.update(state="cleaning")
        with pytest.raises(Refusal, match="no leased machine"):
            attempt(network.address)
    with pytest.raises(Refusal, match="Use SSH"):
        asyncio.run(machine.run(["id"]))
