"""The SDK's calls for files. What they need is imported on first use, so that `--help` stays quick."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from berth_client.models import Download, Order, Progress, Result, Upload
from berth_client.parts import Part, route_of

UPLOAD_ID = re.compile("[0-9a-f]{32}")
Tell = Callable[[Progress], object]


def _silent(_: Progress) -> None:
    pass


def is_folder(upload: object) -> bool:
    """Whether an order's `upload` is yet to be sent."""
    return isinstance(upload, os.PathLike) or (isinstance(upload, str) and not UPLOAD_ID.fullmatch(upload))


class Files(Part):
    def upload(
        self, folder: str | os.PathLike[str], *, project: str | None = None, progress: Tell = _silent
    ) -> Upload:
        """Sends what the project lacks of a folder, but for what `.gitignore` and `.berthignore` name."""
        from berth_client.files.uploading import upload

        return upload(self._portal, Path(folder), project or self.project, progress)

    def results(self, order: Order | int, *, attempt: int | None = None) -> Iterator[Result]:
        return map(
            Result.read,
            self._portal.pages(f"{route_of(order)}results/", {"attempt": attempt, "limit": 10_000}),
        )

    def download(
        self,
        order: Order | int,
        folder: str | os.PathLike[str],
        *,
        path: str | None = None,
        attempt: int | None = None,
        progress: Tell = _silent,
    ) -> Download:
        """Its results, or the file or folder `path` of them. Files of the same name are replaced."""
        from berth_client.files.downloading import download

        query = {"path": path, "attempt": attempt}
        return download(self._portal, f"{route_of(order)}results/archive/", query, Path(folder), progress)

    def copy_to(
        self,
        order: Order | int,
        source: str | os.PathLike[str],
        path: str,
        *,
        replica: int = 0,
        progress: Tell = _silent,
    ) -> None:
        """A file or a folder, to running work or a volume."""
        from berth_client.files.copying import copy_to

        query = {"path": path, "replica": replica}
        copy_to(self._portal, f"{route_of(order)}files/", query, os.fspath(source), progress)

    def copy_from(
        self,
        order: Order | int,
        path: str,
        target: str | os.PathLike[str],
        *,
        replica: int = 0,
        progress: Tell = _silent,
    ) -> Download:
        from berth_client.files.copying import copy_from

        query = {"path": path, "replica": replica}
        return copy_from(self._portal, f"{route_of(order)}files/", query, os.fspath(target), progress)
