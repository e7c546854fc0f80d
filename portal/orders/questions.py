"""Every question that the order form may ask, and the part of the page that it is in."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict

from portal.orders import fields as parsed
from portal.orders.choices import (
    amount_field,
    cards_field,
    count_field,
)
from portal.web.forms import time_field
from scheduling.models import (
    BeyondCommitment,
    Signal,
    Topology,
)

# The parts whose choices follow from other answers, and are sent again when they change.
LIVE_PARTS = {
    "where": (
        "reservation",
        "site",
        "pool",
        "gpu_model",
        "gpu_models",
        "plan",
        "beyond_commitment",
        "mig_profile",
    ),
    "resources": ("secrets", "registry_credential", "network"),
}
PARTS = {
    **LIVE_PARTS,
    "size": ("size", "gpus", "replicas", "storage_gib", "time_limit_s"),
    "program": (
        "image",
        "gpu_vendor",
        "architecture",
        "command",
        "args",
        "ports",
        "ssh_key",
        "env",
        "outputs",
        "inputs",
    ),
    "more": (
        "cpus",
        "memory_gib",
        "min_gpu_memory_gib",
        "cuda_version",
        "rdma",
        "topology",
        "max_retries",
        "priority",
    ),
    "extras": (
        "after",
        "not_before",
        "signal",
        "signal_before_s",
        "whole_node",
        "burst",
        "cost_tags",
        "variants",
    ),
}
OWN_FIELDS = ("variants", "template_name", "replace_template")
VOLUME = "volume_"
MOUNT = "mount_"


class OrderQuestions(forms.Form):
    project = forms.ChoiceField()
    name = forms.CharField(required=False, max_length=100)

    reservation = forms.ChoiceField(required=False)
    site = cards_field("Location")
    pool = forms.ChoiceField(required=False, help_text="Orders that use it can run only in its pool.")
    gpu_model = cards_field("GPU model")
    gpu_models = forms.MultipleChoiceField(
        label="Only these models",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none to take any.",
    )
    plan = cards_field("Plan")
    beyond_commitment = forms.ChoiceField(
        label="When the commitment is full", required=False, choices=BeyondCommitment.choices
    )
    mig_profile = forms.ChoiceField(
        label="MIG slice or partition", required=False, help_text="A slice takes the place of the GPUs below."
    )

    size = cards_field("Size")
    gpus = amount_field("GPUs", "Below 1 is a time-sliced share of a card.")
    replicas = count_field("Replicas", "All start together, or none does.")
    storage_gib = count_field("Storage (GiB)")
    time_limit_s = parsed.DurationField(label="Time limit")

    image = forms.CharField(required=False, max_length=500)
    command = parsed.CommandField(rows=2, help_text="Quoted as in a shell. Empty runs the image's own.")
    args = parsed.CommandField(
        label="Arguments", rows=2, help_text="For the image's entry point, or for the command."
    )
    ports = parsed.PortsField(placeholder="8000, 9090")
    ssh_key = forms.CharField(label="Public SSH key", required=False, widget=forms.Textarea({"rows": 2}))
    env = parsed.PairsField(label="Environment", rows=2, help_text="NAME=value, one a line.")
    upload = forms.CharField(label="Code", required=False, max_length=64, widget=forms.HiddenInput)
    outputs = parsed.CommandField(
        label="Results to keep",
        placeholder="checkpoints metrics.json",
        help_text="Files or folders that it writes.",
    )
    inputs = parsed.PairsField(
        label="Earlier results",
        placeholder="model=118",
        help_text="PATH=ORDER puts that order's results there.",
    )

    secrets = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    registry_credential = forms.ChoiceField(required=False)
    network = forms.ChoiceField(label="Private network", required=False)

    cpus = amount_field("CPUs a replica")
    memory_gib = amount_field("Memory a replica (GiB)")
    min_gpu_memory_gib = amount_field("Least GPU memory (GiB)")
    cuda_version = forms.CharField(label="CUDA version that it needs", required=False, max_length=10)
    gpu_vendor = forms.ChoiceField(label="GPUs that the image is built for", required=False)
    architecture = forms.ChoiceField(label="CPUs that the image is built for", required=False)
    rdma = count_field("RDMA devices a replica")
    topology = forms.ChoiceField(
        label="NVLink, and one clique or fabric", required=False, choices=Topology.choices
    )
    max_retries = count_field("Retries after an error")
    after = parsed.IdsField(
        label="Only after",
        placeholder="118, 119",
        help_text="Ids of orders or sweeps that must succeed first.",
    )
    not_before = time_field("Not before", required=False)
    priority = forms.IntegerField(
        required=False, help_text="Among your project's own orders, from -100 to 100."
    )
    signal = forms.ChoiceField(
        label="Signal ahead of the limit", required=False, choices=[("", "None"), *Signal.choices]
    )
    signal_before_s = parsed.DurationField(label="How long ahead", placeholder="5m")
    whole_node = forms.BooleanField(label="Each replica has a node to itself", required=False)
    burst = forms.BooleanField(label="May run on rented capacity", required=False)
    cost_tags = parsed.PairsField(rows=2, help_text="NAME=value, for the chargeback files.")
    variants = parsed.VariantsField(
        label="Sweep", rows=3, placeholder="LR=0.1 SEED=1", help_text="One job for each line of variables."
    )

    template_name = forms.CharField(label="Template name", required=False, max_length=100)  # type: ignore[assignment]
    replace_template = forms.BooleanField(label="Replace the template that has this name", required=False)


def answers_from(body: Mapping[str, Any], earlier: QueryDict | None = None) -> QueryDict:
    """The form's answers for an order's body, on top of earlier ones."""
    answers = QueryDict(mutable=True) if earlier is None else earlier.copy()
    for name, value in body.items():
        if name == "volumes":
            answers.update({f"{VOLUME}{volume}": path for path, volume in (value or {}).items()})
        elif name == "mounts":
            answers.update({f"{MOUNT}{mount}": path for path, mount in (value or {}).items()})
        elif name in ("secrets", "gpu_models"):
            answers.setlist(name, value or [])
        elif value is None or value is False:
            answers[name] = ""
        elif name in OrderQuestions.base_fields:
            answers[name] = str(OrderQuestions.base_fields[name].prepare_value(value))
    return answers
