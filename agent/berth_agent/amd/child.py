"""The child process that loads AMD SMI."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from berth_agent import AgentError
from berth_agent.driver import serve


def _calls() -> dict[str, Callable[..., Any]]:
    # ROCm's own copy comes first: another version of the binding than of the library reads nothing.
    sys.path.insert(0, str(Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "share", "amd_smi")))
    try:
        with redirect_stdout(
            sys.stderr
        ):  # It prints why it cannot load the library, and then fails on a key.
            from berth_agent.amd.cards import Cards
    except (ImportError, OSError, KeyError, AttributeError) as error:
        raise AgentError(f"amdsmi cannot be loaded ({error})") from error
    cards = Cards()
    calls: list[Callable[..., Any]] = [cards.driver, cards.card, cards.links, cards.xids, cards.render_node]
    return {call.__name__: call for call in calls}


if __name__ == "__main__":
    serve(_calls)
