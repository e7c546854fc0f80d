"""What is stored with an idempotency key, to tell a repeat of its request from another request.

A digest is kept for good, so it holds only what was asked for: a new field or a class's name must not change it.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from datetime import UTC, datetime
from typing import Any

# Digests were once taken of every field that there was. These lists are history: never add to them.
ORDER_FIELDS = """
    service project name plan beyond_commitment site gpu_model reservation burst replicas gpus cpus memory_gib rdma
    mig_profile min_gpu_memory_gib whole_node topology size storage_gib time_limit_s max_retries cost_tags image
    command env secrets registry_credential ports ssh_key volumes network
"""
LATER_ORDER_FIELDS = "pool args cuda_version mounts upload inputs outputs"
RESERVATION_FIELDS = (
    "project gpus starts_at ends_at site gpu_model name commitment workload repeat occurrences time_zone"
)


def request_digest(request: object) -> str:
    return _sha256(json.dumps(request, sort_keys=True, default=_plain))


def order_digests(request: Any, variants: object) -> list[str]:
    """The one to store, and then those that an earlier version would have stored."""
    earlier = _as_stored(request, ORDER_FIELDS, f"{ORDER_FIELDS} {LATER_ORDER_FIELDS}")
    return [request_digest([each, variants]) for each in (request, *earlier)]


def reservation_digests(request: Any) -> list[str]:
    """As `order_digests`."""
    earlier = [
        f"{kind}({', '.join(f'{name}={value!r}' for name, value in values.items())})"
        for values in _as_stored(request, RESERVATION_FIELDS)
        for kind in ("HoldRequest", "ReservationRequest")
    ]
    return [request_digest(request), *map(_sha256, earlier)]


def _as_stored(request: Any, *layouts: str) -> Iterator[dict[str, Any]]:
    """A request that uses a later field repeats none of that time."""
    for names in map(str.split, layouts):
        if _given(request).keys() <= set(names):
            yield {name: getattr(request, name) for name in names}


def _given(request: Any) -> dict[str, Any]:
    return {
        field.name: value
        for field in fields(request)
        if (value := getattr(request, field.name))
        != (field.default if field.default_factory is MISSING else field.default_factory())
    }


def _plain(value: Any) -> object:
    if is_dataclass(value):
        return _given(value)
    return value.astimezone(UTC).isoformat() if isinstance(value, datetime) else float(value)


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
