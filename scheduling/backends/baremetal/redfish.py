"""Power and boot of one machine, through its management controller."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

TIMEOUT_S = 15


class RedfishError(Exception):
    pass


class Controller:
    def __init__(self, system: Any) -> None:
        self._system = system

    @property
    def power(self) -> str:
        """`On`, `Off`, or a state in between. A change can take a while to show."""
        return str(getattr(self._system.power_state, "value", "unknown"))

    @property
    def health(self) -> str:
        """`OK`, `Warning` or `Critical`; empty if the controller does not say."""
        status = self._system.status
        health = status and (status.health_rollup or status.health)
        return str(health.value) if health else ""

    def reset(self, kind: str) -> None:
        """`On`, `ForceOff`, `GracefulShutdown` or `ForceRestart`."""
        import sushy

        self._system.reset_system(sushy.ResetType(kind))

    def boot_from_network_once(self) -> None:
        import sushy

        self._system.set_system_boot_options(
            sushy.BootSource.PXE, enabled=sushy.BootSourceOverrideEnabled.ONCE
        )


@contextmanager
def controller(url: str, username: str, password: str, ca_file: str = "") -> Iterator[Controller]:
    """`url` is the system's own, such as https://bmc.example.org/redfish/v1/Systems/1."""
    # Imported late: it is slow, and most processes never need it.
    import sushy
    from sushy.auth import BasicAuth

    base, marker, path = url.partition("/redfish/v1/")
    try:
        # Basic authentication leaves no session behind, and controllers allow only a few.
        root = sushy.Sushy(
            base,
            auth=BasicAuth(username, password),
            verify=ca_file or True,
            server_side_retries=0,
            read_timeout=TIMEOUT_S,
            connect_timeout=TIMEOUT_S,
        )
        yield Controller(root.get_system(marker + path))
    except (sushy.exceptions.SushyError, OSError, ValueError) as error:
        raise RedfishError(f"The management controller failed: {str(error)[:300]}") from error
