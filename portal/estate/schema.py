"""The schema of estate files. docs/operators/estate.md is its manual."""

import shlex
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from accounts import models as accounts
from accounts.models import access
from billing import models as billing
from catalogue import models as catalogue
from catalogue.partitions import PartitionRows, partitions_table
from portal.estate.entries import Amount, Count, Entry, Moment, Money, Name, Names, Text, entry_for, key
from scheduling import models as scheduling
from scheduling.models.hosts import Machine
from scheduling.models.telemetry import TelemetrySource
from scheduling.planning.replay.trace import MAX_GPUS_PER_NODE

WITHHELD = "withheld"
SECRET_HELP = f"A path, relative to this file. `{WITHHELD}` keeps what is stored."
TOP_LEVEL_TERMS = ("currency", "time_zone")


def _as_json_number(number: Decimal) -> int | float:
    return int(number) if number == int(number) else float(number)


def _words(command: Any) -> Any:
    return shlex.split(command or "") if command is None or isinstance(command, str) else command


Command = Annotated[list[str], BeforeValidator(_words, json_schema_input_type=list[str] | str)]
Members = dict[Name, Literal["viewer", "member", "admin"] | None]
MEMBERS_HELP = "User names and their roles. A missing user is created; null takes a role away."
CardGroups = list[list[Annotated[int, Field(ge=0, lt=MAX_GPUS_PER_NODE)]]]
GpuCount = Annotated[
    Decimal, Field(ge=0, le=MAX_GPUS_PER_NODE, decimal_places=3), AfterValidator(_as_json_number)
]
Percentage = Annotated[Decimal, Field(ge=0, le=100, decimal_places=2)]

PolicyKeys: Any = entry_for(scheduling.Policy)
BillingKeys: Any = entry_for(billing.BillingSettings, without=TOP_LEVEL_TERMS)
SiteKeys: Any = entry_for(catalogue.Site)
PoolKeys: Any = entry_for(scheduling.Pool, without=("options",))
NodeKeys: Any = entry_for(scheduling.Node, without=("name", "cpus", "memory_mib", "health", "health_reason"))
TelemetryKeys: Any = entry_for(TelemetrySource)
AutoscalingKeys: Any = entry_for(scheduling.NodeGroup)
SignInKeys: Any = entry_for(access.SignInPolicy)
RedfishKeys: Any = entry_for(Machine, without=("redfish_url",))
ServiceKeys: Any = entry_for(catalogue.Service)
PriceKeys: Any = entry_for(catalogue.Price, without=("rate", "discount", "valid_from"))
QuotaKeys: Any = entry_for(scheduling.Quota, without=("gpus",))
ProjectKeys: Any = entry_for(accounts.Project, without=("ends_at",))
OrganisationKeys: Any = entry_for(accounts.Organisation)
CommitmentKeys: Any = entry_for(billing.Commitment, without=("rate", "starts_at", "ends_at"))
BundleKeys: Any = entry_for(billing.Bundle, without=("rate", "starts_at", "ends_at"))
ReportKeys: Any = entry_for(scheduling.SavedReport)
BudgetKeys: Any = entry_for(billing.Budget, without=("limit", "starts_at", "ends_at"))


class GpuModel(Entry):
    PLAIN = ("name", "vendor", "products", "partitions")

    name: Name
    vendor: Name = key("Such as amd. Berth knows it for the common models; for others it is nvidia.")
    memory_gib: Annotated[Amount, Field(le=10**6)] = key("Nodes that report otherwise take no work.")
    products: Names = key("More product names under which nodes report this model.")
    partitions: Annotated[PartitionRows, AfterValidator(partitions_table)] = key(
        "More MIG profiles, such as {1g.10gb: {slices: 1, of: 8}}."
    )


class Redfish(RedfishKeys):
    url: Text = key("The system's address. {name} stands for the node's name.")
    password_file: Name = key(SECRET_HELP)


class Telemetry(TelemetryKeys):
    token_file: Name | None = key(SECRET_HELP)


class Autoscaling(AutoscalingKeys):
    gpu_model: Name = key()
    kubeconfig: Text | None = key(f"Of the management cluster, if it is not the pool's. {SECRET_HELP}")


class Node(NodeKeys):
    name: Name = Field(description='A name, or a range such as "a-[01-04,07]".')
    gpus: Annotated[int, Field(ge=0, le=MAX_GPUS_PER_NODE)] = key()
    gpu_model: Name = key()
    cpus: Amount = key()
    memory_gib: Amount = key()
    nvlink: CardGroups = key("The cards of each NVLink domain, such as [[0, 1], [2, 3]].")
    sockets: CardGroups = key("The cards at each CPU socket.")
    topology_file: Name = key("The output of `nvidia-smi topo -m`, in place of nvlink and sockets.")
    redfish: Redfish = key("Its management controller, so that it can be leased whole.")


class Mount(Entry):
    path: Name = Field(description="Where every node of the pool has the file system.")
    access: Literal["read-only", "per-project"] = Field(
        "read-only", description="With per-project, each project writes to a folder of its own."
    )


class Pool(PoolKeys):
    site: Name = key()
    dedicated_to: Name | None = key("An organisation. Null is shared.")
    kubeconfig: Text = key(SECRET_HELP)
    telemetry: Telemetry = key("Where its GPU metrics are.")
    autoscaling: Autoscaling | None = key("Makes it grow and shrink. Null stops that.")
    options: dict[str, Any] = key("Settings of its back end.")
    nodes: list[Node] = []
    nodes_file: Text = key(
        "A CSV file with name, gpus, gpu_model, cpus, memory_mib and, if wanted, rack and clique."
    )
    mounts: dict[Name, Mount] = key("All the site's file systems that its orders may mount, by name.")

    def plain(self) -> dict[str, Any]:
        mounts = (
            {"mounts": {name: dict(mount) for name, mount in self.mounts.items()}}
            if self.gives("mounts")
            else {}
        )
        return dict(super().plain(), **mounts)


class Size(Entry):
    gpus: Count
    cpus: Count
    memory_gib: Count


class Service(ServiceKeys):
    gpu_models: Names = key("The models on offer. Empty allows all.")
    gpus: list[GpuCount] = key("The sizes of a replica, the default first. Below 1 is a share of a card.")
    command: Command = key(
        "Runs when an order gives neither command nor args. A list, or a line as in a shell."
    )
    sizes: dict[Name, Size] = key("Named sizes; an order picks one.")

    def plain(self) -> dict[str, Any]:
        sizes = (
            {"sizes": {name: dict(size) for name, size in self.sizes.items()}} if self.gives("sizes") else {}
        )
        return dict(super().plain(), **sizes)


class Price(PriceKeys):
    gpu_model: Name = key()
    site: Name = key("Left out, it holds at all sites.")
    organisation: Name = key("Makes it a negotiated rate.")
    per_gpu_hour: Money | None = key("Null ends a negotiated rate.")
    rate: Money | None = key("In place of per_gpu_hour, for the meter's own unit.")
    discount: Percentage | None = key("In place of a rate: the percentage off list prices. Null ends it.")
    starts: Moment = key("Left out, it holds from when it is first applied.")


class Quota(QuotaKeys):
    gpu_model: Name = key("Left out, it counts all models.")
    user: Name = key("Makes it that person's exception to the per-user quota.")
    gpus: Amount | None = key("Null lifts the limit.")


class Contract(Entry):
    project: Name | None = key("Left out, it is the whole organisation's.")
    gpu_model: Name = key()
    per_gpu_hour: Money = key()
    starts: Moment = key()
    ends: Moment = key("The first moment outside the term.")


class Commitment(CommitmentKeys, Contract):
    site: Name = key()


class Bundle(BundleKeys, Contract):
    pass


class Budget(BudgetKeys):
    project: Name | None = key("Left out, it is the whole organisation's.")
    limit: Money = key("In its unit, for each window.")
    starts: Moment | None = key("Of the window `term`.")
    ends: Moment | None = key("The first moment outside the term.")
    top_ups: dict[Name, Money | None] = Field({}, description="Amounts by reference. Null takes one back.")
    thresholds: list[Count] = key("The percentages at which admins are told.")


class Charge(Entry):
    key: Name = Field(description="It is posted once for each key, however often the file is applied.")
    project: Name | None = Field(None, description="Left out, it is the whole organisation's.")
    amount: Money
    reason: Text = Field(description="The statement shows it.")


class Project(ProjectKeys):
    parent: Name | None = key("The project that it is below. Null is none.")
    ends: Moment | None = key("It is archived then, with the projects below it. Null is never.")
    quotas: list[Quota] = []
    members: Members = Field({}, description=MEMBERS_HELP)


class Organisation(OrganisationKeys):
    services: Names = key("All the services that are approved for it.")
    quotas: list[Quota] = []
    members: Members = Field({}, description=MEMBERS_HELP)
    projects: list[Project] = []
    commitments: list[Commitment] = []
    bundles: list[Bundle] = []
    budgets: list[Budget] = []
    charges: list[Charge] = []


class User(Entry):
    PLAIN = ("username", "email", "first_name", "last_name", "time_zone", "is_active")

    username: Name
    roles: list[Literal["operator", "finance", "support"]] = key("All its global roles.")
    email: Text = key()
    first_name: Text = key()
    last_name: Text = key()
    time_zone: Text = key()
    is_active: bool = key()
    reports: list[ReportKeys] = Field([], description="Its saved reports.")


class GroupRole(Entry):
    PLAIN = ("group", "role")

    group: Name = Field(description="Exactly as the provider's groups claim spells it.")
    role: Literal["viewer", "member", "admin", "operator", "finance", "support"]
    organisation: Name = key("Left out for a global role.")
    project: Name = key("Left out, it is all of the organisation's.")


class SignIn(SignInKeys):
    groups: list[GroupRole] = key("All the roles that the identity provider's groups give.")


class Estate(Entry):
    """A Berth estate file."""

    currency: Annotated[Name, AfterValidator(str.upper)] = key("An ISO 4217 code, in any case.")
    time_zone: Name = key("Months, and dates in this file, begin in this zone.")
    billing: BillingKeys = key()
    policy: PolicyKeys = key()
    sign_in: SignIn = key()
    gpu_models: list[GpuModel] = []
    sites: list[SiteKeys] = []
    pools: list[Pool] = []
    services: list[Service] = []
    prices: list[Price] = []
    organisations: list[Organisation] = []
    users: list[User] = []
