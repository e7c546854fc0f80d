"""Calls the site's own imaging program. Berth never writes an image itself."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping

TIMEOUT_S = 30
# EX_TEMPFAIL: the step is under way, so ask again.
STILL_WORKING = 75


class ImagingError(Exception):
    pass


def hook_call(program: str, step: str, request: Mapping[str, object]) -> bool:
    """Runs `PROGRAM STEP` with the request on standard input, and says whether that step is done."""
    if not program:
        raise ImagingError("No imaging hook is set: see BERTH_IMAGING_HOOK.")
    # The portal's own environment holds its database password and keys.
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
    # A file, not a pipe: the hook may leave a background job that keeps it open.
    with tempfile.TemporaryFile() as output:
        try:
            hook = subprocess.Popen(
                [program, step],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,
            )
            hook.communicate(json.dumps(request).encode(), timeout=TIMEOUT_S)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(hook.pid, signal.SIGKILL)
            hook.wait()
            raise ImagingError(f"The imaging hook took over {TIMEOUT_S} s to answer `{step}`.") from None
        except OSError as error:
            raise ImagingError(f"The imaging hook cannot be run: {error}") from error
        if hook.returncode in (0, STILL_WORKING):
            return hook.returncode == 0
        output.seek(max(0, output.seek(0, os.SEEK_END) - 300))
        said = output.read(300).decode(errors="replace").replace("\0", "").strip()
    raise ImagingError(f"The imaging hook failed `{step}` with status {hook.returncode}: {said}")
