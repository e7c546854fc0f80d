"""What a run consumes, as billing prices it, and the check of cost tags."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from accounts.models import Project
from billing.models import Commitment, Meter
from catalogue.models import GpuModel, Measure, Plan, Service, Site
from common.errors import invalid
from common.units import WHOLE

MAX_TAGS = 20
TAG_NAME = r"\w[\w./-]{0,62}"


@dataclass(frozen=True, kw_only=True)
class Consumption:
    """What a run consumes. Sizes are those of one replica, with GPUs and CPUs in thousandths."""

    project: Project
    service: Service | None = None
    site: Site
    gpu_model: GpuModel | None = None
    plan: str = Plan.ON_DEMAND
    replicas: int = 1
    gpus: int = 0  # for MIG, the part of a card that its slices count as
    cpus: int = 0
    memory_mib: int = 0
    mig_profile: str = ""
    slices: int = 1
    storage_gib: int = 0
    is_network: bool = False
    commitment: Commitment | None = None
    reservation_id: int | None = None
    burst_pool: str = ""
    cost_tags: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def gpu_measure(self) -> str:
        return Measure.MIG if self.mig_profile else Measure.SHARE if self.gpus % WHOLE else Measure.GPU

    def as_meter(self, start_s: int) -> Meter:
        return Meter(
            organisation_id=self.project.organisation_id,
            project=self.project,
            service=self.service,
            site=self.site,
            gpu_model=self.gpu_model if self.gpus else None,
            plan=self.plan,
            burst_pool=self.burst_pool,
            tags=json.dumps(dict(self.cost_tags), sort_keys=True) if self.cost_tags else "",
            commitment=None if self.reservation_id else self.commitment,
            reservation_id=self.reservation_id,
            gpu_measure=self.gpu_measure,
            gpus=self.gpus * self.replicas,
            mig_profile=self.mig_profile,
            slices=self.slices * self.replicas if self.mig_profile else 0,
            cpus=self.cpus * self.replicas,
            memory_mib=self.memory_mib * self.replicas,
            storage_gib=self.storage_gib * self.replicas,
            networks=int(self.is_network),
            start_s=start_s,
            through_s=start_s,
        )


def require_cost_tags(tags: object) -> None:
    if not isinstance(tags, Mapping) or len(tags) > MAX_TAGS:
        raise invalid("cost_tags", f'Give at most {MAX_TAGS} tags, such as {{"grant": "g-17"}}.')
    for name, value in tags.items():
        if not (isinstance(name, str) and re.fullmatch(TAG_NAME, name)):
            raise invalid("cost_tags", "A tag's name is up to 63 letters, digits, dots, slashes and hyphens.")
        if not (isinstance(value, str) and value.isprintable() and len(value) <= 200):
            raise invalid("cost_tags", f"The tag {name} needs one line of text, of up to 200 characters.")
