"""A project's namespace, and the guardrails that every namespace of Berth's has."""

import math
from fractions import Fraction

from django.db.models import F, Min, Sum

from accounts.models import Project
from accounts.models.tenants import covering
from catalogue.partitions import MAX_SLICES
from catalogue.vendors import vendors
from common.units import WHOLE
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json, RefusedError, manifest
from scheduling.backends.kubernetes.policies import RBAC
from scheduling.backends.kubernetes.rbac import namespace_role
from scheduling.backends.kubernetes.snapshot import ClusterSnapshot
from scheduling.models import Placement, Quota

FROM_INGRESS = {"namespaceSelector": {"matchLabels": {names.INGRESS: "true"}}}
# A cloud's metadata service lies in these, and hands out the node's own credentials.
DENIED_ADDRESSES = {
    "0.0.0.0/0": ["169.254.0.0/16"],
    "::/0": ["fe80::/10", "fd00:ec2::254/128", "fd20:ce::254/128"],
}
EGRESS = [
    {"to": [{"ipBlock": {"cidr": cidr, "except": denied}} for cidr, denied in DENIED_ADDRESSES.items()]},
    # Some network plugins match no pod by its address.
    {"to": [{"namespaceSelector": {}}]},
    # A node's own DNS cache has a link-local address.
    {"ports": [{"protocol": protocol, "port": 53} for protocol in ("UDP", "TCP")]},
]


def guarded_namespace(
    snapshot: ClusterSnapshot, name: str, quota: Json, labels: Json, annotations: Json
) -> list[Json]:
    """In the order in which to apply them: Berth's own rights there come first."""
    prefix = snapshot.options.prefix
    namespace = manifest("Namespace", name, labels={names.INSTANCE: prefix, **names.POD_SECURITY, **labels})
    namespace["metadata"]["annotations"] = annotations
    # Policies add up, so members of a private network are left out here and get only their network's.
    not_private = {"matchExpressions": [{"key": names.PRIVATE, "operator": "DoesNotExist"}]}
    deny = network_policy("berth-deny", name, {}, [])
    deny["spec"] |= {"policyTypes": ["Ingress", "Egress"], "egress": EGRESS}
    return [
        namespace,
        manifest(
            "RoleBinding",
            "berth",
            name,
            roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": namespace_role(prefix)},
            subjects=[{"apiGroup": RBAC, "kind": "User", "name": snapshot.cluster.username}],
        ),
        resource_quota(name, quota),
        deny,
        network_policy("berth", name, not_private, [{"from": [{"podSelector": {}}, FROM_INGRESS]}]),
        _admitted(snapshot, name, {} if names.WORKSPACE in labels else {names.POOL: str(snapshot.pool.pk)}),
    ]


def _admitted(snapshot: ClusterSnapshot, namespace: str, pods: dict[str, str]) -> Json:
    """The scrapers, operators and balancers that the pool names. Pools may share a namespace, so each has its own."""
    options = snapshot.options
    peers: list[Json] = [
        {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}
        for name in options.admitted_namespaces
    ]
    peers += [{"ipBlock": {"cidr": block}} for block in options.admitted_addresses]
    # A rule with no peers would admit everyone.
    rules = [{"from": peers}] if peers else []
    return network_policy(f"berth-pool-{snapshot.pool.pk}", namespace, {"matchLabels": pods}, rules)


def resource_quota(namespace: str, hard: Json) -> Json:
    return manifest("ResourceQuota", "berth", namespace, spec={"hard": {k: str(v) for k, v in hard.items()}})


def is_quota_refusal(error: RefusedError) -> bool:
    """Whether the ResourceQuota above refused, and not one of the site's own."""
    refusals = (f"{words} quota: berth," for words in ("exceeded", "status unknown for"))
    return error.is_quota_conflict or any(words in str(error) for words in refusals)


def network_policy(
    name: str, namespace: str, pods: Json, ingress: list[Json], labels: Json | None = None
) -> Json:
    spec = {"podSelector": pods, "policyTypes": ["Ingress"], "ingress": ingress}
    return manifest("NetworkPolicy", name, namespace, labels, spec=spec)


def ensure_project(snapshot: ClusterSnapshot, project: Project) -> None:
    """At most once a pass."""
    if project.pk in snapshot.ensured_projects:
        return
    options = snapshot.options
    name = names.project_namespace(options.prefix, project.pk)
    manifests = guarded_namespace(
        snapshot, name, _gpu_quota(snapshot, project), {}, {"berth/project": str(project)}
    )
    manifests.append(manifest("ServiceAccount", names.WORK_ACCOUNT, name, automountServiceAccountToken=False))
    if options.queueing == "kueue":
        manifests.append(manifest("LocalQueue", options.queue, name, spec={"clusterQueue": options.queue}))
    for wanted in manifests:
        snapshot.cluster.ensure(wanted)
    snapshot.ensured_projects.add(project.pk)


def _gpu_quota(snapshot: ClusterSnapshot, project: Project) -> Json:
    """The lowest overall quota above the project, or else all the cluster's cards, in each GPU resource."""
    above = Quota.objects.filter(covering(project), per_user=False)
    ceiling = above.filter(gpu_model=None).aggregate(lowest=Min("gpus"))["lowest"]
    if ceiling is None:
        ceiling = WHOLE * snapshot.nodes.cards
    # Pods on a lost node still count in the cluster, and must not keep their replacements out.
    lost = Placement.objects.live().filter(abandoned=True, order__project=project)
    ceiling += lost.aggregate(gpus=Sum(F("order__gpus") * F("order__replicas"), default=0))["gpus"]
    cards = Fraction(ceiling, WHOLE)
    units = {f"requests.{resource}": unit for resource, unit in snapshot.nodes.smallest_units.items()}
    for dra in (vendor.dra for vendor in vendors().values() if vendor.dra and snapshot.nodes.with_dra):
        for name, unit in ((dra.card_class, Fraction(1)), (dra.partition_class, Fraction(1, MAX_SLICES))):
            units[f"{name}.deviceclass.resource.k8s.io/devices"] = unit
    return {name: math.ceil(cards / unit) for name, unit in units.items()}
