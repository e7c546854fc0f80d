"""The bodies of requests, as the OpenAPI document describes them. None takes the portal's default."""

from datetime import datetime
from os import PathLike
from typing import Literal, TypedDict


class Variant(TypedDict, total=False):
    name: str | None
    image: str | None
    command: list[str] | None
    args: list[str] | None
    env: dict[str, str] | None


class _Work(Variant, total=False):
    service: str | None
    plan: Literal["on-demand", "committed", "preemptible"] | None
    beyond_commitment: Literal["wait", "preemptible", "on-demand"] | None
    site: str | None
    pool: str | None
    gpu_model: str | None
    gpu_models: list[str] | None
    reservation: int | None
    burst: bool | None
    replicas: int | None
    gpus: float | None
    cpus: float | None
    memory_gib: float | None
    rdma: int | None
    mig_profile: str | None
    gpu_vendor: str | None
    cuda_version: str | None
    architecture: Literal["amd64", "arm64", "any"] | None
    min_gpu_memory_gib: float | None
    whole_node: bool | None
    topology: Literal["preferred", "required"] | None
    size: str | None
    storage_gib: int | None
    time_limit_s: int | None
    signal: Literal["USR1", "USR2", "HUP", "INT", "TERM"] | None
    signal_before_s: int | None
    priority: int | None
    max_retries: int | None
    not_before: datetime | None  # without a zone, it is local
    cost_tags: dict[str, str] | None
    secrets: list[str] | None
    registry_credential: str | None
    ports: list[int] | None
    ssh_key: str | None
    volumes: dict[str, int] | None
    mounts: dict[str, str] | None
    upload: str | PathLike[str] | None  # a folder, or the id of an earlier upload
    outputs: list[str] | None
    network: int | None


class OrderFields(_Work, total=False):
    project: str | None
    after: list[int | str] | None  # the ids of orders and sweeps
    inputs: dict[str, int] | None


class StepFields(_Work, total=False):
    after: list[int | str] | None  # also the names of steps; by default, the step before
    inputs: dict[str, int | str] | None  # by default, the results of the steps that it follows
    variants: list[Variant] | None


class ScheduleFields(TypedDict, total=False):
    cron: str | None
    time_zone: str | None
    name: str | None
    overlap: bool | None
    catch_up: bool | None


class OrderChanges(TypedDict, total=False):
    time_limit_s: int | None
    priority: int | None
    replicas: int | None
    image: str | None
    command: list[str] | None
    args: list[str] | None
    env: dict[str, str] | None


class HoldChanges(TypedDict, total=False):
    name: str | None
    site: str | None
    gpu_model: str | None
    gpus: int
    starts_at: datetime
    ends_at: datetime


class HoldFields(HoldChanges, total=False):
    project: str | None
    commitment: str | None
    workload: Literal["training", "inference", "general"] | None
    repeat: Literal["daily", "weekdays", "weekly"] | None
    occurrences: int | None
    time_zone: str | None
