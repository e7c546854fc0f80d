"""What an operator can set for a Kubernetes pool."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

DEFAULT_PREFIX = "berth"
PREFIX_PATTERN = r"^[a-z]([-a-z0-9]{0,18}[a-z0-9])?$"

DnsName = Annotated[str, StringConstraints(pattern=r"^([a-z0-9]([-.a-z0-9]{0,200}[a-z0-9])?)?$")]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    context: str = ""
    prefix: Annotated[str, StringConstraints(pattern=PREFIX_PATTERN)] = DEFAULT_PREFIX
    node_selector: dict[str, str] = {}
    tolerations: list[str] = []
    rack_label: str = "topology.kubernetes.io/rack"
    fabric_label: str = "nvidia.com/gpu.clique"
    rdma_resource: str = ""
    runtime_class: DnsName = ""
    bind_timeout_s: int = Field(30, ge=1)
    queueing: Literal["", "kueue", "volcano"] = ""
    queue: DnsName = ""
    storage_class: DnsName = ""
    storage_access_mode: Literal["ReadWriteMany", "ReadWriteOnce"] = "ReadWriteMany"
    service_type: Literal["ClusterIP", "LoadBalancer"] = "ClusterIP"
    ingress_domain: DnsName = ""
    ingress_class: DnsName = ""
    workspace_storage_gib: int = Field(0, ge=0)
    public_server: str = ""

    @model_validator(mode="after")
    def _kueue_needs_a_queue(self) -> Self:
        if self.queueing == "kueue" and not self.queue:
            raise ValueError("`queueing: kueue` needs `queue`, the name of a ClusterQueue")
        return self

    @property
    def tolerated(self) -> list[str]:
        return sorted({"nvidia.com/gpu", *self.tolerations})

    def selects(self, labels: dict[str, str]) -> bool:
        return self.node_selector.items() <= labels.items()
