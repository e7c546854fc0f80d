"""A gang's ComputeDomain, which gives its pods NVLink between the nodes of a clique.

A node has one channel, which the engine keeps for one gang. The driver's controller makes a template for claims on it.
"""

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json, RefusedError, manifest, path_of
from scheduling.backends.kubernetes.names import CHANNEL
from scheduling.backends.kubernetes.runs import Run


def _template(run: Run) -> str:
    return f"{run.name}-{CHANNEL}"


def _shared_claim(run: Run, node: str) -> str:
    return f"{_template(run)}-{names.digest(node)}"


def create_domain(run: Run) -> None:
    if run.linked_nodes:
        spec = {"numNodes": 0, "channel": {"resourceClaimTemplate": {"name": _template(run)}}}
        run.snapshot.cluster.create(manifest("ComputeDomain", run.name, run.namespace, run.labels, spec=spec))


def channel_claims(run: Run, replica: int) -> list[Json]:
    node = run.nodes[replica]
    if node not in run.linked_nodes:
        return []
    if run.linked_nodes[node] == 1:
        return [{"name": CHANNEL, "resourceClaimTemplateName": _template(run)}]
    return [{"name": CHANNEL, "resourceClaimName": _shared_claim(run, node)}]


def share_channels(run: Run) -> None:
    """The template would make a claim for each pod, so replicas on one node get one copy of it between them."""
    snapshot = run.snapshot
    wanted = {_shared_claim(run, node) for node, replicas in run.linked_nodes.items() if replicas > 1}
    wanted -= {claim.name for claim in snapshot.claims_by_owner.get(run.owner, ())}
    if wanted and (
        template := snapshot.api.find(path_of("ResourceClaimTemplate", run.namespace, _template(run)))
    ):
        for name in sorted(wanted):
            spec = template["spec"]["spec"]
            snapshot.cluster.create(manifest("ResourceClaim", name, run.namespace, run.labels, spec=spec))


def remove_domain(run: Run) -> bool:
    """Whether it may have had one: its nodes may have left the cluster since."""
    if not run.may_have_domain:
        return False
    try:
        run.snapshot.api.delete(path_of("ComputeDomain", run.namespace), labelSelector=run.selector)
    except RefusedError:
        if run.linked_nodes:
            raise
        return False  # a gang outside any clique needs no right to domains
    return True
