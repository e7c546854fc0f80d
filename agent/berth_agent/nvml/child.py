"""The child process: answers each line of JSON on standard input with one on standard output."""

import json
import sys
from collections.abc import Callable
from typing import Any

import pynvml as nvml

from berth_agent import AgentError
from berth_agent.nvml import mig
from berth_agent.nvml.cards import Cards


def _calls() -> dict[str, Callable[..., Any]]:
    cards = Cards()
    calls: list[Callable[..., Any]] = [cards.driver, cards.card, cards.links, cards.xids]
    calls += [mig.make_whole, mig.make_slice, mig.remove_slice]
    return {call.__name__: call for call in calls}


def serve() -> None:
    calls: dict[str, Callable[..., Any]] = {}
    for line in sys.stdin:
        name, arguments = json.loads(line)
        try:
            calls = calls or _calls()
            answer = {"result": calls[name](**arguments)}
        except (nvml.NVMLError, AgentError) as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve()
