"""What an operator can set for a Kubernetes pool."""

from ipaddress import ip_network
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from catalogue.vendors import vendors
from scheduling.orders.files import HELPER_IMAGE, ImageName

DEFAULT_PREFIX = "berth"
PREFIX_PATTERN = r"^[a-z]([-a-z0-9]{0,18}[a-z0-9])?$"

DnsName = Annotated[str, StringConstraints(pattern=r"^([a-z0-9]([-.a-z0-9]{0,200}[a-z0-9])?)?$")]
LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
Namespace = Annotated[str, StringConstraints(pattern=f"^{LABEL}$")]
Network = Annotated[str, StringConstraints(pattern=f"^{LABEL}/[-.a-z0-9]{{1,253}}$")]


def _address_block(text: str) -> str:
    block = ip_network(text)
    if not block.prefixlen:
        raise ValueError("This would let every tenant's pods in. Name the balancer's own subnets")
    return str(block)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    context: str = ""
    prefix: Annotated[str, StringConstraints(pattern=PREFIX_PATTERN)] = DEFAULT_PREFIX
    node_selector: dict[str, str] = {}
    tolerations: list[str] = []
    rack_label: str = "topology.kubernetes.io/rack"
    fabric_label: str = "nvidia.com/gpu.clique"
    rdma_resource: str = ""
    rdma_networks: list[Network] = []
    runtime_class: DnsName = ""
    helper_image: ImageName = HELPER_IMAGE
    bind_timeout_s: int = Field(30, ge=1)
    queueing: Literal["", "kueue", "volcano"] = ""
    queue: DnsName = ""
    storage_class: DnsName = ""
    storage_access_mode: Literal["", "ReadWriteMany", "ReadWriteOnce"] = ""
    disk_gib: float = Field(0, ge=0, le=10**6)
    service_type: Literal["ClusterIP", "LoadBalancer"] = "ClusterIP"
    # The gateway has replaced these three. They are still read, so that stored pools and estate files are valid.
    ingress_domain: DnsName = ""
    ingress_class: DnsName = ""
    ingress_annotations: dict[str, str] = {}
    admitted_namespaces: list[Namespace] = []
    admitted_addresses: list[Annotated[str, AfterValidator(_address_block)]] = []
    workspace_storage_gib: int = Field(0, ge=0)
    public_server: str = ""
    pods_routable: bool = False

    @model_validator(mode="after")
    def _kueue_needs_a_queue(self) -> Self:
        if self.queueing == "kueue" and not self.queue:
            raise ValueError("`queueing: kueue` needs `queue`, the name of a ClusterQueue")
        return self

    @property
    def tolerated(self) -> list[str]:
        return sorted({*(vendor.resource for vendor in vendors().values()), *self.tolerations})

    def selects(self, labels: dict[str, str]) -> bool:
        return self.node_selector.items() <= labels.items()
