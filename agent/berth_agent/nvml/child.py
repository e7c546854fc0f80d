"""The child process that loads NVML."""

from collections.abc import Callable
from typing import Any

import pynvml as nvml

from berth_agent.driver import serve
from berth_agent.nvml import mig
from berth_agent.nvml.cards import Cards


def _calls() -> dict[str, Callable[..., Any]]:
    cards = Cards()
    calls: list[Callable[..., Any]] = [cards.driver, cards.card, cards.links, cards.xids]
    calls += [mig.make_whole, mig.make_slice, mig.remove_slice]
    return {call.__name__: call for call in calls}


if __name__ == "__main__":
    serve(_calls, nvml.NVMLError)
