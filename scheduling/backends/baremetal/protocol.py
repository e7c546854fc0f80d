"""What an agent may send. Every list and text has a limit, so a hostile host can cost only so much."""

import re
from ipaddress import IPv4Network
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, model_validator

from catalogue.vendors import USUAL_VENDOR, vendors

MAX_BYTES = 2 * 1024 * 1024
MAX_CARDS = 64
MAX_SLICES = 8
MAX_VOLUMES = 10_000
NODE_NAME = r"[a-zA-Z0-9][a-zA-Z0-9._-]{0,99}"
KEY = re.compile(r"([0-9]{1,18})-([0-9]{1,6})(?:\.([0-9]{1,9}))?")  # placement, replica and generation

Word = Annotated[str, StringConstraints(max_length=100, pattern=r"^[\w.:+-]*$")]
Line = Annotated[str, StringConstraints(max_length=1000, pattern=r"^[^\x00]*$")]
Folders = Annotated[list[Line], Field(max_length=64)]
Count = Annotated[int, Field(ge=0, le=2**20)]
Moment = Annotated[float, Field(gt=0, lt=2**34)]
# A value out of range reads as no data, so these are checked where they are used.
Measure = float | None


class Join(BaseModel):
    name: Annotated[str, StringConstraints(pattern=f"^{NODE_NAME}$")]
    credential: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{32,128}$")]


class Slice(BaseModel):
    profile: Word
    start: int = Field(ge=0, lt=MAX_SLICES)
    size: int = Field(ge=1, le=MAX_SLICES)


class Card(BaseModel):
    uuid: Annotated[Word, Field(min_length=1)]
    index: int = Field(ge=0, lt=MAX_CARDS)
    name: Annotated[str, StringConstraints(pattern=r"^[ -~]{1,100}$")]
    device_id: Word = ""
    memory_mib: int | None = Field(None, ge=0, lt=2**24)
    numa: int | None = Field(None, ge=0, lt=1024)
    mig: bool = False
    slices: list[Slice] = Field([], max_length=MAX_SLICES)
    fault: Literal["", "ecc", "row_remap"] = ""


class Inventory(BaseModel):
    version: Word
    boot_id: Word
    address: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._:-]{1,253}$")]
    cpus: Count
    memory_mib: int = Field(ge=0, lt=2**30)
    rdma: int = Field(ge=0, le=1024)
    driver: Word
    problem: Line
    cards: list[Card] = Field(max_length=MAX_CARDS)
    links: list[Annotated[list[Word], Field(max_length=MAX_CARDS)]] = Field(max_length=MAX_CARDS)
    # From protocol 2.
    protocol: int = Field(1, ge=1, lt=1000)
    subnets: Annotated[str, StringConstraints(max_length=18)] = ""
    gang_network: Line = "host"
    volumes_gib: int = Field(0, ge=0, lt=2**30)
    read_only_mounts: Folders = []
    writable_mounts: Folders = []
    cuda_version: Word = ""
    # From protocol 3.
    publish_ports: bool = True
    owner: Word = ""  # in its containers' names; by default its node's id
    architecture: Word = ""  # as the kernel names it; an older agent does not say

    vendor: Word = USUAL_VENDOR  # an agent that knows only NVIDIA's cards does not say

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count = len(self.cards)
        if len({card.uuid for card in self.cards}) != count:
            raise ValueError("a card is listed twice")
        if [len(row) for row in self.links] != [count] * count:
            raise ValueError("links must have a row and a column for each card")
        if self.vendor not in vendors():
            raise ValueError("its GPUs are of a vendor that this portal does not know")
        if self.subnets:
            IPv4Network(self.subnets)
        return self


class Reading(BaseModel):
    uuid: Word
    slice: int | None = None
    compute: Measure = None
    peak: Measure = None
    traffic: Measure = None
    memory_mib: Measure = None
    power_w: Measure = None
    power_limit_w: Measure = None


class Sample(BaseModel):
    at: Moment
    seconds: float = Field(gt=0, le=300)
    readings: list[Reading] = Field(max_length=MAX_CARDS * MAX_SLICES)


class Xid(BaseModel):
    uuid: Word
    xid: int = Field(ge=0)


class Status(BaseModel):
    key: Word
    state: Literal["preparing", "ready", "running", "ended"]
    started_at: Moment | None = None
    ended_at: Moment | None = None
    exit_code: int | None = Field(None, gt=-(2**31), lt=2**31)
    expired: bool = False
    error: Line = ""
    fault: Literal["", "order", "host", "unfit"] = ""
    pulling: bool = False
    pulled: bool = False
    pull_error: Line = ""
    serving: bool = False
    out_of_memory: bool = False
    out_of_disk: bool = False
    teardown_error: Line = ""
    ports: dict[Word, Annotated[int, Field(ge=0, le=65535)]] = Field({}, max_length=64)
    spooled: bool = False  # its log comes by a route of its own, and not as a tail in `log`
    log: Annotated[str, StringConstraints(max_length=64 * 1024, pattern=r"^[^\x00]*$")] | None = None


class Volume(BaseModel):
    name: Word
    goal: Word  # what it was last told
    state: Literal["ready", "missing", "failed", "removed"]
    error: Line = ""


class Report(BaseModel):
    sent_at: Moment
    digest: Word
    seal: Word = ""  # of the latest portal that it has obeyed
    inventory: Inventory | None = None
    samples: list[Sample] = Field([], max_length=40)
    xids: list[Xid] = Field([], max_length=1024)
    work: list[Status] = Field([], max_length=1024)
    volumes: list[Volume] = Field([], max_length=MAX_VOLUMES)
