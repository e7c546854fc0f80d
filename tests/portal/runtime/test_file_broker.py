import select
import sys
from pathlib import Path
from queue import Empty
from types import SimpleNamespace

import pytest
from kombu import Connection

from portal.runtime import file_broker


def broker_in(tmp_path):
    folders = {
        "data_folder_in": str(tmp_path),
        "data_folder_out": str(tmp_path),
        "control_folder": str(tmp_path / "c"),
    }
    return Connection(
        "filesystem://", transport="portal.runtime.file_broker:Transport", transport_options=folders
    )


def test_a_message_is_not_read_before_it_is_written(tmp_path, monkeypatch):
    with broker_in(tmp_path) as broker:
        queue, write, halfway = broker.SimpleQueue("cycle"), Path.write_text, []

        def write_slowly(path, text):
            write(path, text[:5])
            with pytest.raises(Empty):
                queue.get_nowait()
            halfway.append(path)
            write(path, text)

        monkeypatch.setattr(Path, "write_text", write_slowly)
        queue.put("wake")
        assert (queue.get_nowait().payload, len(halfway)) == ("wake", 1)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it polls")
def test_a_waiting_worker_is_woken_by_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(file_broker, "LOOK_EVERY_S", 3600)
    looks, get, poll, woken = [], file_broker.Channel._get, select.poll(), []
    watched = SimpleNamespace(register=poll.register, poll=lambda ms: woken.append(bool(poll.poll(ms))))
    monkeypatch.setattr(file_broker, "select", SimpleNamespace(poll=lambda: watched, POLLIN=select.POLLIN))

    def look(channel, queue):
        looks.append(queue)
        try:
            return get(channel, queue)
        except Empty:
            sender.SimpleQueue("waiting").put("wake")  # just too late for this look
            raise

    with broker_in(tmp_path) as sender, broker_in(tmp_path) as worker:
        queue = worker.SimpleQueue("waiting")
        monkeypatch.setattr(file_broker.Channel, "_get", look)
        assert (queue.get(timeout=30).payload, len(looks), woken) == ("wake", 2, [True])
