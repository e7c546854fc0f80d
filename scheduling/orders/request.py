"""`OrderRequest`: an order as a customer words it."""

from dataclasses import dataclass, field
from decimal import Decimal

Number = Decimal | int | float


@dataclass(frozen=True)
class OrderRequest:
    """An order as a customer words it: slugs and names, GPUs and GiB. None and empty take the default."""

    service: str
    project: str  # organisation/project
    name: str = ""
    plan: str = "on-demand"
    beyond_commitment: str = "wait"
    site: str | None = None
    pool: str | None = None  # of a volume or a network
    gpu_model: str | None = None
    gpu_models: list[str] = field(default_factory=list)  # any of these, in place of one
    reservation: int | None = None
    burst: bool = False

    replicas: int = 1
    gpus: Number | None = None
    cpus: Number | None = None
    memory_gib: Number | None = None
    rdma: int = 0
    mig_profile: str | None = None
    min_gpu_memory_gib: Number | None = None
    whole_node: bool = False
    topology: str = "preferred"
    size: str | None = None  # one of the service's named sizes
    storage_gib: int | None = None  # of a volume, or of a notebook's home
    time_limit_s: int | None = None
    signal: str | None = None  # sent ahead of the time limit
    signal_before_s: int | None = None
    priority: int = 0
    max_retries: int = 0
    after: list[int | str] = field(default_factory=list)  # the ids of orders and sweeps
    not_before: str | None = None  # ISO 8601, with a zone
    cost_tags: dict[str, str] = field(default_factory=dict)

    image: str | None = None
    command: list[str] = field(default_factory=list)
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    gpu_vendor: str | None = None
    cuda_version: str | None = None
    architecture: str | None = None
    registry_credential: str | None = None
    ports: list[int] = field(default_factory=list)
    ssh_key: str = ""
    volumes: dict[str, int] = field(default_factory=dict)  # a mount path, and the id of a volume's order
    mounts: dict[str, str] = field(default_factory=dict)  # a mount path, and the name of a pool's mount
    upload: str | None = None  # the id of one of the project's uploads
    inputs: dict[str, int] = field(default_factory=dict)  # a path, and the id of an order with results
    outputs: list[str] = field(default_factory=list)
    network: int | None = None  # the id of a network's order
