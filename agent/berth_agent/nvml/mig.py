"""Lists, creates and removes MIG slices. Runs only in the child process."""

from collections.abc import Iterator
from ctypes import byref, c_uint
from typing import Any

import pynvml as nvml

from berth_agent import AgentError

NO_SUCH_ENTRY = (nvml.NVML_ERROR_NOT_SUPPORTED, nvml.NVML_ERROR_INVALID_ARGUMENT, nvml.NVML_ERROR_NOT_FOUND)


def slices(handle: Any) -> list[dict[str, Any]]:
    devices = {nvml.nvmlDeviceGetGpuInstanceId(device): device for device in _mig_devices(handle)}
    found = []
    for profile, instance in _instances(handle):
        info = nvml.nvmlGpuInstanceGetInfo(instance)
        found.append(
            {
                "profile": _name(profile),
                "start": info.placement.start,
                "size": info.placement.size,
                "instance": info.id,
                "uuid": nvml.nvmlDeviceGetUUID(devices[info.id]) if info.id in devices else "",
            }
        )
    return sorted(found, key=lambda piece: piece["start"])


def make_whole(uuid: str, in_use: list[str]) -> str:
    """Takes the card out of MIG mode, if it is in it."""
    handle = nvml.nvmlDeviceGetHandleByUUID(uuid)
    if _enabled(handle):
        for piece in slices(handle):
            _destroy(handle, piece, in_use)
        _set_mode(handle, nvml.NVML_DEVICE_MIG_DISABLE)
    return uuid


def make_slice(uuid: str, profile: str, start: int, size: int, in_use: list[str]) -> str:
    """Returns the UUID of that slice, first removing unused slices that are in its way."""
    handle = nvml.nvmlDeviceGetHandleByUUID(uuid)
    if not _enabled(handle):
        if uuid in in_use or nvml.nvmlDeviceGetComputeRunningProcesses(handle):
            raise AgentError(f"{uuid} is in use, so it cannot be put in MIG mode.")
        _set_mode(handle, nvml.NVML_DEVICE_MIG_ENABLE)
    wanted = next((known for known in _profiles(handle) if _name(known) == profile), None)
    if wanted is None:
        raise AgentError(f"{uuid} has no MIG profile {profile}.")
    for piece in slices(handle):
        if piece["start"] < start + size and start < piece["start"] + piece["size"]:
            _destroy(handle, piece, in_use)
    placement = nvml.c_nvmlGpuInstancePlacement_t(start, size)
    instance = nvml.nvmlDeviceCreateGpuInstanceWithPlacement(handle, wanted.id, byref(placement))
    try:
        whole = max(_compute_profiles(instance), key=lambda known: known.sliceCount)
        nvml.nvmlGpuInstanceCreateComputeInstance(instance, whole.id)
    except nvml.NVMLError:
        nvml.nvmlGpuInstanceDestroy(instance)
        raise
    return next(piece["uuid"] for piece in slices(handle) if piece["start"] == start)


def remove_slice(uuid: str, slice_uuid: str) -> None:
    handle = nvml.nvmlDeviceGetHandleByUUID(uuid)
    for piece in slices(handle) if _enabled(handle) else []:
        if piece["uuid"] == slice_uuid:
            _destroy(handle, piece, [])


def _destroy(handle: Any, piece: dict[str, Any], in_use: list[str]) -> None:
    if piece["uuid"] and (
        piece["uuid"] in in_use
        or nvml.nvmlDeviceGetComputeRunningProcesses(nvml.nvmlDeviceGetHandleByUUID(piece["uuid"]))
    ):
        raise AgentError(f"The {piece['profile']} slice {piece['uuid']} is in use, so it stays.")
    instance = nvml.nvmlDeviceGetGpuInstanceById(handle, piece["instance"])
    for profile in _compute_profiles(instance):
        found, count = (nvml.c_nvmlComputeInstance_t * profile.instanceCount)(), c_uint()
        nvml.nvmlGpuInstanceGetComputeInstances(instance, profile.id, found, byref(count))
        for compute_instance in found[: count.value]:
            nvml.nvmlComputeInstanceDestroy(compute_instance)
    nvml.nvmlGpuInstanceDestroy(instance)


def _enabled(handle: Any) -> bool:
    try:
        return bool(nvml.nvmlDeviceGetMigMode(handle)[0])
    except nvml.NVMLError_NotSupported:
        return False


def _set_mode(handle: Any, mode: int) -> None:
    # This call returns its failure instead of raising it.
    if (status := nvml.nvmlDeviceSetMigMode(handle, mode)) != nvml.NVML_SUCCESS:
        # Set back, or the change would happen by surprise at the next reset.
        nvml.nvmlDeviceSetMigMode(handle, 1 - mode)
        raise AgentError(f"The card refused to change its MIG mode: {nvml.NVMLError(status)}.")


def _name(profile: Any) -> str:
    return str(profile.name).removeprefix("MIG ")


def _each(count: int, call: Any) -> Iterator[Any]:
    for number in range(count):
        try:
            yield call(number)
        except nvml.NVMLError as error:
            if error.value not in NO_SUCH_ENTRY:
                raise


def _profiles(handle: Any) -> Iterator[Any]:
    return _each(
        nvml.NVML_GPU_INSTANCE_PROFILE_COUNT,
        lambda kind: nvml.nvmlDeviceGetGpuInstanceProfileInfo(handle, kind),
    )


def _compute_profiles(instance: Any) -> Iterator[Any]:
    shared = nvml.NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED
    return _each(
        nvml.NVML_COMPUTE_INSTANCE_PROFILE_COUNT,
        lambda kind: nvml.nvmlGpuInstanceGetComputeInstanceProfileInfo(instance, kind, shared),
    )


def _mig_devices(handle: Any) -> Iterator[Any]:
    return _each(
        nvml.nvmlDeviceGetMaxMigDeviceCount(handle),
        lambda index: nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, index),
    )


def _instances(handle: Any) -> Iterator[tuple[Any, Any]]:
    for profile in _profiles(handle):
        found, count = (nvml.c_nvmlGpuInstance_t * profile.instanceCount)(), c_uint()
        nvml.nvmlDeviceGetGpuInstances(handle, profile.id, found, byref(count))
        for instance in found[: count.value]:
            yield profile, instance
