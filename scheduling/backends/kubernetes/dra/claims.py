"""A run's ResourceClaims: one for each replica on a DRA node, which only the cards that Berth chose can satisfy."""

import json
from collections.abc import Sequence

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json, RefusedError, manifest, path_of
from scheduling.backends.kubernetes.dra import domains
from scheduling.backends.kubernetes.dra.views import ClaimView, view_claim
from scheduling.backends.kubernetes.names import GPUS
from scheduling.backends.kubernetes.runs import Run
from scheduling.backends.kubernetes.teardown import STUCK, StuckError
from scheduling.models import Device


def create_claims(run: Run, replicas: Sequence[int]) -> None:
    """Before their pods. A service's replica that is replaced gets its cards back through the same claim."""
    # A quota counts an attempt to create one again, and may refuse it.
    present = {claim.name for claim in run.snapshot.claims_by_owner.get(run.owner, ())}
    if claiming := [
        each for each in replicas if run.claims_cards(each) and run.pod_name(each) not in present
    ]:
        cards = Device.objects.filter(allocations__placement=run.placement)
        uuids = {(node, index): uuid for node, index, uuid in cards.values_list("node", "index", "uuid")}
        for replica in claiming:
            assignment = run.placement.assignments[replica]
            chosen = [uuids[assignment["node_id"], index] for index in assignment["devices"]]
            run.snapshot.cluster.create(_claim(run, replica, chosen))
    domains.create_domain(run)


def _claim(run: Run, replica: int, uuids: list[str]) -> Json:
    dra = run.vendor.dra
    assert dra
    if run.order.mig_profile:
        uuids = [_partition(run, replica, uuids[0])]
    request = {
        "deviceClassName": dra.partition_class if run.order.mig_profile else dra.card_class,
        "count": len(uuids),
        # An attribute that one of the class's devices lacks would abort the whole allocation.
        "selectors": [
            {
                "cel": {
                    "expression": f"device.attributes['{dra.driver}'].?uuid.orValue('') in {json.dumps(uuids)}"
                }
            }
        ],
    }
    spec = {"devices": {"requests": [{"name": GPUS, "exactly": request}]}}
    labels = run.labels | {names.REPLICA: str(replica)}
    return manifest("ResourceClaim", run.pod_name(replica), run.namespace, labels, spec=spec)


def _partition(run: Run, replica: int, card: str) -> str:
    node = run.snapshot.nodes.all.get(run.nodes[replica])
    wanted = card, run.order.mig_profile, run.placement.assignments[replica]["mig_start"]
    for part in node.dra.parts.values() if node and node.dra else ():
        if (part.card, part.device.partition, part.start) == wanted:
            return part.device.uuid
    raise RefusedError(409, f"the DRA driver of {run.nodes[replica]} no longer lists its slice.")


def add_claims(run: Run, replica: int, pod: Json) -> None:
    """Only the order's own container gets them."""
    claims = [{"name": GPUS, "resourceClaimName": run.pod_name(replica)}] if run.claims_cards(replica) else []
    claims += domains.channel_claims(run, replica)
    if claims:
        pod["spec"]["resourceClaims"] = claims
        [container] = (each for each in pod["spec"]["containers"] if each["name"] == names.CONTAINER)
        container["resources"]["claims"] = [{"name": claim["name"]} for claim in claims]


def remove_claims(run: Run) -> bool:
    """Once its pods have ended. Whether the cluster has taken all their devices back."""
    snapshot = run.snapshot
    claims = snapshot.claims_by_owner.get(run.owner, [])
    has_domain = domains.remove_domain(run)
    if claims or has_domain or any(map(run.claims_cards, range(len(run.nodes)))):
        deleted = snapshot.api.delete(path_of("ResourceClaim", run.namespace), labelSelector=run.selector)
        # Those that were made from the domain's template have no label, and go with their pods.
        claims = [*map(view_claim, deleted), *(claim for claim in claims if not claim.pool)]
    return _are_deallocated(run, claims)


def remove_surplus_claims(run: Run, selector: str) -> bool:
    """The same, for replicas that a service has lost. A claim that stayed would count in the project's quota."""
    if not any(map(run.claims_cards, range(len(run.placement.assignments)))):
        return True
    deleted = run.snapshot.api.delete(path_of("ResourceClaim", run.namespace), labelSelector=selector)
    return _are_deallocated(run, [*map(view_claim, deleted)])


def _are_deallocated(run: Run, claims: Sequence[ClaimView]) -> bool:
    allocated = [claim for claim in claims if claim.devices]
    for claim in allocated:
        if claim.deleted_at and run.snapshot.now > claim.deleted_at + STUCK:
            raise StuckError(f"The ResourceClaim {claim.namespace}/{claim.name} has outlived its pod.")
    return not allocated
