"""What an order says of files: the upload and inputs that it starts from, and the outputs that it keeps."""

import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import StringConstraints

from common.errors import Refusal, invalid
from scheduling.files.entries import shown
from scheduling.files.snapshots import snapshot_touch
from scheduling.models import Order, Snapshot
from scheduling.models.estate import is_mount_path
from scheduling.orders.contents import IMAGE
from scheduling.orders.results import results_snapshot
from scheduling.storage.usage import require_room

OWN_FOLDER = "/berth"
WORK_FOLDER = f"{OWN_FOLDER}/work"
VOLUME_FOLDER = "/volume"  # in the helper that copies to and from one
HELPER_IMAGE = "busybox"
ImageName = Annotated[str, StringConstraints(pattern=f"^{IMAGE.pattern}$")]
MAX_PATHS = 20
MAX_PATH_LENGTH = 200
# An empty folder in the place of one of these would break the image, or Berth's own helper.
SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr", OWN_FOLDER)
TOO_WIDE = ("/", "/opt", "/run", "/var")


def is_within(path: str, folder: str) -> bool:
    return PurePosixPath(path).is_relative_to(folder)


def in_container(path: str) -> str:
    return posixpath.normpath(posixpath.join(WORK_FOLDER, path))


def working_folder(order: Order) -> str | None:
    """None leaves the image's own."""
    paths = map(in_container, (*order.inputs, *order.outputs))
    return WORK_FOLDER if order.upload or any(is_within(path, WORK_FOLDER) for path in paths) else None


def mounted_paths(order: Order) -> list[str]:
    return [*(use.mount_path for use in order.attachments.all() if use.mount_path), *order.mounts]


def own_folders(order: Order, mounted: Sequence[str]) -> list[str]:
    """The empty folders that a back end mounts for it. They outlast its container, so results can be read there."""
    wanted = {WORK_FOLDER, *map(in_container, order.inputs), *map(_folder_of, order.outputs)}
    return sorted(
        folder
        for folder in wanted
        if not any(is_within(folder, other) for other in (*mounted, *wanted - {folder}))
    )


def _folder_of(output: str) -> str:
    """Only a folder can be mounted, and what has a suffix may turn out to be a file."""
    path = PurePosixPath(in_container(output))
    if path.is_relative_to("/tmp"):
        return "/tmp"
    return str(path.parent if path.suffix and not output.endswith("/") else path)


def check_files(order: Order, mounted: Sequence[str]) -> None:
    if not order.has_files:
        return
    if order.outputs:
        require_room(order.project, 1)  # or it would be paid for, and nothing kept
    check_paths(list(order.inputs), order.outputs, mounted)
    order.outputs = list(dict.fromkeys(order.outputs))
    sources_of(order)


def check_paths(inputs: Sequence[str], outputs: Sequence[str], mounted: Sequence[str]) -> None:
    if clash := next((path for path in mounted if is_within(path, OWN_FOLDER)), None):
        raise invalid("volumes", f"{OWN_FOLDER} is kept for the order's files, so mount {clash} elsewhere.")
    for field, paths in (("inputs", inputs), ("outputs", outputs)):
        if len(paths) > MAX_PATHS:
            raise invalid(field, f"Name at most {MAX_PATHS} paths.")
        for path in paths:
            _check_path(field, path, mounted)


def _check_path(field: str, path: str, mounted: Sequence[str]) -> None:
    if not (0 < len(path) <= MAX_PATH_LENGTH and path.isprintable()):
        raise invalid(field, f"Give each path as text of at most {MAX_PATH_LENGTH} characters.")
    if ".." in path.split("/") or path.startswith("~") or {*path} & {*"*?"}:
        raise invalid(field, f"{shown(path)} is not a plain path: name a file or folder, without .., ~ or *.")
    folder = _folder_of(path) if field == "outputs" else in_container(path)
    if any(is_within(in_container(path), mount) for mount in mounted):
        if field == "inputs":
            raise invalid(field, f"{path} is on a volume or a mount, whose files it would overwrite.")
    elif not is_within(in_container(path), WORK_FOLDER) and (
        not is_mount_path(folder) or folder in TOO_WIDE or any(is_within(folder, each) for each in SYSTEM)
    ):
        message = (
            f"Berth cannot put an empty folder at {folder}. Use a relative path, or a folder such as /out."
        )
        raise invalid(field, message)


def sources_of(order: Order) -> list[tuple[str, Snapshot]]:
    """What is unpacked before it starts, and where, in turn. Results that it still waits for are left out."""
    sources = [(WORK_FOLDER, upload_of(order))] if order.upload else []
    inputs = ((in_container(path), _input(order, order.inputs[path])) for path in sorted(order.inputs))
    return sources + [(path, snapshot) for path, snapshot in inputs if snapshot]


def upload_of(order: Order) -> Snapshot:
    uploads = Snapshot.objects.filter(project=order.project_id, made_by=None)
    snapshot = uploads.filter(digest=order.upload).first()
    if snapshot is None:
        message = f"{order.project} has no upload {order.upload}. Send the files to this project."
        raise Refusal("not_found", message, field="upload", status=404)
    if not snapshot.is_whole():
        message = "Its upload has been deleted from the project's storage. Send the files again."
        raise Refusal("deleted", message, field="upload", status=410)
    return snapshot


def _input(order: Order, earlier_id: int) -> Snapshot | None:
    earlier = Order.objects.filter(project=order.project_id, pk=earlier_id).first()
    if earlier is None:
        raise Refusal("not_found", f"{order.project} has no order {earlier_id}.", field="inputs", status=404)
    if earlier.is_live and order.follows(earlier):
        if not earlier.outputs:
            raise invalid("inputs", f"{earlier} has no `outputs`, so it leaves no results.")
        return None
    if earlier.is_live:
        message = f"{earlier} has not ended, so its results are not there yet. Name it in `after` too."
        raise Refusal("wrong_state", message, field="inputs", status=409)
    try:
        return results_snapshot(earlier)
    except Refusal as refusal:
        raise Refusal(refusal.code, refusal.message, field="inputs", status=refusal.status) from None


def snapshots_keep(order: Order) -> list[Snapshot]:
    """Those that it starts from, which the caller ties to what needs them, in the same transaction."""
    snapshots = [snapshot for _, snapshot in sources_of(order)]
    for snapshot in snapshots:
        snapshot_touch(snapshot)
    return snapshots


def _usable_results(earlier: Order) -> Snapshot | None:
    """For the orders that follow it. A simulated pool runs no code, so there they go on without."""
    if earlier.placement and earlier.placement.pool.can.simulated:
        return None
    if problem := (earlier.results or {}).get("problem"):
        raise Refusal("no_results", f"{earlier}: {problem}", status=409)
    return results_snapshot(earlier)


def has_usable_results(earlier: Order) -> bool:
    try:
        _usable_results(earlier)
    except Refusal:
        return False
    return True


def results_keep(earlier: Order, readers: Sequence[Order]) -> None:
    """Ties its results to orders that waited for it, so that they are not deleted before those have run."""
    if readers and (snapshot := _usable_results(earlier)):
        snapshot_touch(snapshot)
        snapshot.orders.add(*readers)
