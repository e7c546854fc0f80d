"""Serializers for an order's body. Types are checked here; what may be ordered is up to admission."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from decimal import Decimal
from typing import Any

from drf_spectacular.utils import OpenApiExample, extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from catalogue.models import Architecture, Plan
from portal.web.api.fields import StrictSerializer, ZonedTimeField
from scheduling.models import BeyondCommitment, Signal, Topology
from scheduling.models.orders import MAX_PRIORITY
from scheduling.orders.drafting import MAX_MODELS
from scheduling.orders.prerequisites import MAX_AFTER
from scheduling.orders.request import OrderRequest

OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}
MAX_ID = 2**63 - 1
EXAMPLE = {
    "service": "gpu-job",
    "project": "research/vision",
    "gpu_model": "H100-80GB",
    "gpus": 4,
    "time_limit_s": 3600,
    "image": "busybox",
    "command": ["sleep", "5"],
}


@extend_schema_field({"type": "number", "minimum": 0})
class AmountField(serializers.DecimalField):
    def __init__(self, help_text: str) -> None:
        super().__init__(None, None, min_value=0, max_value=10**6, help_text=help_text, **OPTIONAL)


@extend_schema_field({"oneOf": [{"type": "integer"}, {"type": "string"}]})
class NameOrId(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> int | str:
        if type(data) not in (int, str) or not 0 < len(str(data)) <= 100:
            raise serializers.ValidationError("Give an id or a name.")
        return data

    def to_representation(self, value: int | str) -> int | str:
        return value


class AfterField(serializers.ListField):
    def __init__(self, help_text: str) -> None:
        super().__init__(child=NameOrId(), max_length=MAX_AFTER, help_text=help_text, **OPTIONAL)

    def to_internal_value(self, data: Any) -> Any:
        """A list that is too long is refused before it is read."""
        if isinstance(data, list) and len(data) > MAX_AFTER:
            self.fail("max_length", max_length=MAX_AFTER)
        return super().to_internal_value(data)


def _text(help_text: str, longest: int = 200) -> serializers.CharField:
    return serializers.CharField(max_length=longest, allow_blank=True, help_text=help_text, **OPTIONAL)


def _count(help_text: str, least: int = 0, most: int = 2**31 - 1) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=least, max_value=most, help_text=help_text, **OPTIONAL)


def priority_field() -> serializers.IntegerField:
    return _count("Among its project's own waiting orders: higher goes first.", -MAX_PRIORITY, MAX_PRIORITY)


def _verbatim() -> serializers.CharField:
    return serializers.CharField(allow_blank=True, trim_whitespace=False)


class ProgramInput(StrictSerializer):
    image = _text("A container image; by default, the service's.", 500)
    command = serializers.ListField(
        child=_verbatim(),
        max_length=1000,
        help_text="A program and its arguments; no shell. It replaces the image's entry point.",
        **OPTIONAL,
    )
    args = serializers.ListField(
        child=_verbatim(),
        max_length=1000,
        help_text="Arguments for the image's entry point, or for `command`.",
        **OPTIONAL,
    )
    env = serializers.DictField(child=_verbatim(), help_text="Environment variables.", **OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in attrs.items() if value is not None and value != ""}


@extend_schema_serializer(
    examples=[OpenApiExample("Two hours in all", {"time_limit_s": 7200}, request_only=True)]
)
class OrderChangeInput(ProgramInput):
    time_limit_s = _count("The whole limit, counted from its start.", 1)
    priority = priority_field()
    replicas = _count("Of an inference service. Those that stay are not touched.", 1)


class VariantInput(ProgramInput):
    name = _text("A label for people.", 100)


@extend_schema_serializer(examples=[OpenApiExample("A job on four GPUs", EXAMPLE, request_only=True)])
class OrderInput(VariantInput):
    service = serializers.CharField(max_length=200, help_text="A service's slug.")
    project = serializers.CharField(max_length=200, help_text="As organisation/project.")
    plan = serializers.ChoiceField(Plan.values, help_text="By default, on-demand.", **OPTIONAL)
    beyond_commitment = serializers.ChoiceField(
        BeyondCommitment.values,
        help_text="What a committed order does when its commitment is full.",
        **OPTIONAL,
    )
    site = _text("By default, the cheapest eligible site that can start it.")
    pool = _text("Of a volume or a network. The orders that use it can run only there.")
    gpu_model = _text("By default, the cheapest eligible model that can start it.")
    gpu_models = serializers.ListField(
        child=serializers.CharField(max_length=200),
        max_length=MAX_MODELS,
        help_text="In place of `gpu_model`. It takes the cheapest of these that can start it.",
        **OPTIONAL,
    )
    reservation = _count("The id of a reservation to run in.", 1, MAX_ID)
    burst = serializers.BooleanField(help_text="It may run on rented capacity.", **OPTIONAL)

    replicas = _count("All start together, or none does.", 1)
    gpus = AmountField("Per replica. Below 1 is a time-sliced share of a card.")
    cpus = AmountField("Per replica.")
    memory_gib = AmountField("Per replica.")
    rdma = _count("RDMA devices per replica.")
    mig_profile = _text("A MIG slice, such as 1g.10gb, in place of `gpus`.", 30)
    gpu_vendor = _text(
        "Whose GPUs the image is built for: `nvidia`, `amd`, or `any`. By default that follows from the model,"
        " the service or the image's name.",
        30,
    )
    cuda_version = _text("What the image needs, such as 12.8. Nodes with an older driver are avoided.", 10)
    architecture = serializers.ChoiceField(
        Architecture.values,
        help_text="The CPUs that the image is built for, or for a volume those of the work that will mount it."
        " By default the service's, or else amd64 where there is a choice.",
        **OPTIONAL,
    )
    min_gpu_memory_gib = AmountField("Only cards or slices with at least this much memory.")
    whole_node = serializers.BooleanField(help_text="Each replica has a node to itself.", **OPTIONAL)
    topology = serializers.ChoiceField(
        Topology.values,
        help_text="Whether one NVLink domain, and one clique or fabric, are a must.",
        **OPTIONAL,
    )
    size = _text("One of the service's named sizes.", 63)
    storage_gib = _count("Of a volume, or of a notebook's home.")
    time_limit_s = _count("It expires after running for this long.", 1)
    signal = _text(f"Sent to a job ahead of its limit: {', '.join(Signal.values)}. By default, USR1.", 10)
    signal_before_s = _count("How long ahead the signal is sent. By default, 5 minutes.", 1)
    priority = priority_field()
    max_retries = _count("How often a job that exits with an error is run again.", 0, 1000)
    after = AfterField("Ids of orders and sweeps that must succeed first. If one does not, it is cancelled.")
    not_before = ZonedTimeField(help_text="Its earliest start.", **OPTIONAL)
    cost_tags = serializers.DictField(
        child=serializers.CharField(), help_text="Labels for the chargeback files.", **OPTIONAL
    )

    secrets = serializers.ListField(
        child=serializers.CharField(), max_length=1000, help_text="Project secrets, by name.", **OPTIONAL
    )
    registry_credential = _text("The name of one of the project's registry credentials.", 100)
    ports = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=65535),
        max_length=100,
        help_text="The TCP ports that it serves.",
        **OPTIONAL,
    )
    ssh_key = _text("A public key, for a machine or a virtual machine.", 16384)
    volumes = serializers.DictField(
        child=serializers.IntegerField(min_value=1, max_value=MAX_ID),
        help_text="For each mount path, the id of a volume's order.",
        **OPTIONAL,
    )
    mounts = serializers.DictField(
        child=serializers.CharField(max_length=63),
        help_text="For each mount path, the name of a file system that a pool offers.",
        **OPTIONAL,
    )
    upload = _text("The id of one of the project's uploads. The command starts in a copy of it.", 64)
    inputs = serializers.DictField(
        child=serializers.IntegerField(min_value=1, max_value=MAX_ID),
        help_text="For each path, the id of an order whose results are put there. It has ended, or is in `after`.",
        **OPTIONAL,
    )
    outputs = serializers.ListField(
        child=_verbatim(), max_length=100, help_text="Files and folders to keep when a job ends.", **OPTIONAL
    )
    network = _count("The id of a private network's order.", 1, MAX_ID)


@extend_schema_serializer(
    examples=[
        OpenApiExample(
            "Two learning rates",
            EXAMPLE | {"variants": [{"env": {"LR": "0.1"}}, {"env": {"LR": "0.01"}}]},
            request_only=True,
        )
    ]
)
class SweepInput(OrderInput):
    variants = serializers.ListField(
        child=VariantInput(),
        min_length=1,
        help_text="One order each: what it changes in the rest of the body.",
    )


def order_request(body: Mapping[str, Any]) -> OrderRequest:
    """From the validated data of an `OrderInput`."""
    earliest = body.get("not_before")
    return OrderRequest(**{**body, "not_before": earliest and as_json(earliest)})


def as_json(value: Any) -> Any:
    """Validated data, as it can be stored."""
    if isinstance(value, Mapping):
        return {name: as_json(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(as_json, value))
    if isinstance(value, Decimal):
        return int(value) if value % 1 == 0 else float(value)
    return value.isoformat() if isinstance(value, datetime) else value


def request_body(request: OrderRequest) -> dict[str, Any]:
    """The shortest body that asks for this."""
    defaults = asdict(OrderRequest(service="", project=""))
    return {name: as_json(value) for name, value in asdict(request).items() if value != defaults[name]}
