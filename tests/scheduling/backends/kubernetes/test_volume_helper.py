"""A volume's helper that has ended while its pod still reads as running. No real node holds that moment still."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from common.errors import Refusal
from scheduling.backends.kubernetes.volume_helper import VolumeHelper
from scheduling.backends.reach import not_available

SUCCESS = {"status": "Success"}
EXITED = {"message": "container is in CONTAINER_EXITED state"}
KILLED = {"details": {"causes": [{"reason": "ExitCode", "message": "137"}]}}


def copy(monkeypatch, *outcomes):
    """Gives the copy's exit code. Each command that is begun meets the next outcome."""
    left = list(outcomes)

    async def opened(*_):
        if isinstance(outcome := left.pop(0), Refusal):
            raise outcome
        status = b"\3" + json.dumps(outcome).encode()
        return SimpleNamespace(receive=lambda: asyncio.sleep(0, status), close=lambda: asyncio.sleep(0))

    async def run():
        async with await VolumeHelper("", "lab", "helper", False, {}).run(["tar"]) as command:
            await command.read()
        return command.exit_code

    monkeypatch.setattr(VolumeHelper, "_ensure", lambda _: SimpleNamespace(phase="Running"))
    monkeypatch.setattr(VolumeHelper, "_open", opened)
    return asyncio.run(run())


@pytest.mark.parametrize("ended", [EXITED, KILLED])
def test_a_copy_waits_for_the_next_helper_when_one_has_just_ended(monkeypatch, ended):
    assert copy(monkeypatch, ended, SUCCESS, SUCCESS) == 0


def test_another_refusal_is_not_waited_out(monkeypatch):
    with pytest.raises(Refusal, match="lacks the right"):
        copy(monkeypatch, not_available("Berth lacks the right."))
