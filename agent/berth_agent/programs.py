"""Runs the host's own programs, with a time limit and never through a shell."""

import os
import subprocess
from collections.abc import Mapping, Sequence

from berth_agent import AgentError


def run(
    command: Sequence[str], *, timeout_s: float = 60, environment: Mapping[str, str] | None = None
) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout_s,
            env={**os.environ, **(environment or {})},
        )
    except subprocess.TimeoutExpired:
        # The arguments stay out of the message: they may hold a tenant's secret.
        raise AgentError(f"{command[0]} did not finish within {timeout_s:g} s.") from None
    except (OSError, ValueError) as error:
        raise AgentError(f"Cannot run {command[0]}: {error}") from error
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        raise AgentError(lines[-1][:500] if lines else f"{command[0]} exited with {done.returncode}.")
    return done.stdout.decode(errors="replace")
