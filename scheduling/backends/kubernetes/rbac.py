"""The least rights that Berth needs: as manifests for the cluster's administrator, and as a check."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import KINDS, Api, Json, manifest, path_of
from scheduling.backends.kubernetes.policies import RBAC, admission_policy, cluster_guardrails, rule

ACCOUNT = "berth"
CORE = "core"
FEATURES = ("workspaces", "vms", "ingress", "kueue", "volcano", "dra")
DRA = "resource.k8s.io"
MOUNTS_GROUP = "berth"  # of a resource that exists only in RBAC: the host paths that Berth may expose


@dataclass(frozen=True)
class Right:
    group: str
    resources: str
    verbs: str
    feature: str = CORE
    only: tuple[str, ...] = ()
    otherwise: str = ""  # what is lost without it, if work runs all the same

    def rule(self) -> Json:
        only = {"resourceNames": list(self.only)} if self.only else {}
        return {
            "apiGroups": [self.group],
            "resources": self.resources.split(),
            "verbs": self.verbs.split(),
            **only,
        }

    def uses(self) -> Iterator[tuple[str, str, str]]:
        """Each (verb, resource, name)."""
        for resource in self.resources.split():
            for verb in self.verbs.split():
                yield from ((verb, resource, name) for name in self.only or [""])


# These hold only in Berth's own namespaces, where it binds them to itself.
NAMESPACE_RIGHTS = (
    Right("", "pods", "list create patch delete deletecollection"),
    Right("", "pods/log", "get"),
    Right("", "pods/exec", "get create", otherwise="nobody can open a shell in an order, or move files"),
    Right("", "pods/portforward", "get create", otherwise="the gateway reaches no order's ports"),
    Right("", "events", "list"),
    Right("", "secrets", "create patch deletecollection"),
    Right("", "services", "create patch deletecollection"),
    Right("", "persistentvolumeclaims", "get create delete"),
    Right("", "resourcequotas serviceaccounts", "create patch"),
    Right("networking.k8s.io", "networkpolicies", "create patch delete deletecollection"),
    Right("networking.k8s.io", "ingresses", "deletecollection", "ingress"),
    Right("", "persistentvolumeclaims", "list", "workspaces", otherwise="workspaces' claims are not charged"),
    Right("", "limitranges", "create patch", "workspaces"),
    Right("", "serviceaccounts/token", "create", "workspaces", (names.WORKSPACE_ACCOUNT,)),
    Right(RBAC, "roles", "create patch escalate bind", "workspaces"),
    Right("kubevirt.io", "virtualmachineinstances", "get create deletecollection", "vms"),
    Right("subresources.kubevirt.io", "virtualmachineinstances/portforward", "get", "vms"),
    Right("kueue.x-k8s.io", "localqueues", "create patch", "kueue"),
    Right("scheduling.volcano.sh", "podgroups", "create patch deletecollection", "volcano"),
    Right(DRA, "resourceclaims", "create deletecollection", "dra", otherwise="no order starts on a DRA node"),
    *(
        Right(group, resource, verbs, "dra", otherwise="gangs have no NVLink between nodes")
        for group, resource, verbs in (
            (DRA, "resourceclaimtemplates", "get"),
            ("resource.nvidia.com", "computedomains", "create deletecollection"),
        )
    ),
)


def namespace_role(prefix: str) -> str:
    return f"{prefix}-namespace"


def cluster_rights(prefix: str) -> list[Right]:
    guardrails: dict[str, list[str]] = {}
    for guardrail in cluster_guardrails(prefix):
        guardrails.setdefault(guardrail["kind"], []).append(guardrail["metadata"]["name"])
    return [
        Right("", "nodes pods", "list watch"),
        Right("", "namespaces", "list create patch"),
        Right(RBAC, "rolebindings", "create patch"),
        Right(RBAC, "clusterroles", "get bind", only=(namespace_role(prefix),)),
        *(
            Right(KINDS[kind][0].partition("/")[0], KINDS[kind][1], "create patch delete", only=tuple(only))
            for kind, only in guardrails.items()
        ),
        Right("", "persistentvolumes", "get", otherwise="orders may be placed outside their volume's zone"),
        Right("coordination.k8s.io", "leases", "get", otherwise="a lost node's last minutes are not charged"),
        Right("storage.k8s.io", "storageclasses", "list", otherwise="block storage is not recognised"),
        Right(
            "kueue.x-k8s.io",
            "resourceflavors",
            "list",
            "kueue",
            otherwise="Kueue may pick a flavor that the node lacks",
        ),
        Right(
            DRA,
            "resourceslices resourceclaims",
            "list watch",
            "dra",
            otherwise="the GPUs of DRA nodes are not seen",
        ),
        Right("", "namespaces", "delete", "workspaces"),
        Right("", "nodes/status", "patch", "workspaces"),
    ]


def mount_rights(path: str) -> list[Right]:
    return [
        Right("", "persistentvolumes", "create patch"),
        Right(MOUNTS_GROUP, "mounts", "use", only=(path,)),
    ]


def rbac_manifests(prefix: str, without: Collection[str] = (), mounts: Collection[str] = ()) -> list[Json]:
    """Each of the `mounts`, by its path, has a role of its own, so pools on one cluster keep each other's."""
    bound = {prefix: cluster_rights(prefix)} | {
        f"{prefix}-{names.mount_claim(path)}": mount_rights(path) for path in mounts
    }
    home = f"{prefix}-system"
    token = manifest("Secret", f"{ACCOUNT}-token", home, type="kubernetes.io/service-account-token")
    token["metadata"]["annotations"] = {"kubernetes.io/service-account.name": ACCOUNT}
    return [
        manifest("Namespace", home),
        manifest("ServiceAccount", ACCOUNT, home),
        token,
        # Before the rights that it confines.
        *_confinement(prefix, f"system:serviceaccount:{home}:{ACCOUNT}"),
        *(
            manifest(
                "ClusterRole", name, rules=[right.rule() for right in rights if right.feature not in without]
            )
            for name, rights in (*bound.items(), (namespace_role(prefix), NAMESPACE_RIGHTS))
        ),
        *(
            manifest(
                "ClusterRoleBinding",
                name,
                roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
                subjects=[{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": home}],
            )
            for name in bound
        ),
    ]


def _confinement(prefix: str, username: str) -> list[Json]:
    """RBAC cannot say "only namespaces with this prefix", so a policy that Berth cannot edit says it."""
    writes = ["CREATE", "UPDATE", "DELETE"]
    rules = [
        rule("", ["namespaces", "nodes/status", "persistentvolumes"], writes),
        rule(RBAC, ["rolebindings"], writes),
    ]
    variables = {"resource": "request.resource.resource", "new": "dyn(object)", "old": "dyn(oldObject)"}
    pins = names.pin_resource("")
    demands = {
        "Berth may change only its own namespaces": (
            "variables.resource in ['nodes', 'persistentvolumes'] || "
            "(variables.resource == 'namespaces' ? request.name : "
            f"request.namespace).matches('{names.namespace_pattern(prefix)}')"
        ),
        "Berth's namespaces must enforce Pod Security": (
            "variables.resource != 'namespaces' || object == null || "
            "object.metadata.?labels[?'pod-security.kubernetes.io/enforce'].orValue('') == 'baseline'"
        ),
        "Berth may expose only the allowed mounts, and only to its own namespaces": (
            "variables.resource != 'persistentvolumes' || (has(variables.new.spec.hostPath) && "
            "variables.new.spec.persistentVolumeReclaimPolicy == 'Retain' && "
            f"variables.new.spec.?claimRef[?'namespace'].orValue('').matches('{names.namespace_pattern(prefix)}') && "
            "variables.new.metadata.name.startsWith(variables.new.spec.claimRef['namespace'] + '-') && "
            f"authorizer.group('{MOUNTS_GROUP}').resource('mounts').name(variables.new.spec.hostPath.path)"
            ".check('use').allowed())"
        ),
        "Berth may change nothing on a node but its own extended resources": (
            "variables.resource != 'nodes' || "
            "[[variables.new, variables.old], [variables.old, variables.new]].all(pair, "
            "pair[0].metadata.?labels == pair[1].metadata.?labels && "
            "pair[0].metadata.?annotations == pair[1].metadata.?annotations && "
            "pair[0].status.all(field, field in ['capacity', 'allocatable'] ? "
            f"pair[0].status[field].all(name, name.startsWith('{pins}') || "
            "pair[0].status[field][?name] == pair[1].status[field][?name]) : "
            "pair[0].status[?field] == pair[1].status[?field]))"
        ),
    }
    when = f"request.userInfo.username == '{username}'"
    return admission_policy(f"{prefix}-confinement", rules, demands, variables=variables, when=when)


def missing_rights(api: Api, prefix: str, mounts: Collection[str] = ()) -> list[tuple[Right, str]]:
    """Each right that the credentials lack, and the part of it that they lack, in words."""
    of_mounts = list(dict.fromkeys(right for path in mounts for right in mount_rights(path)))
    role_name = namespace_role(prefix)
    may_read_role = is_allowed(api, RBAC, "get", "clusterroles", role_name)
    role = api.find(path_of("ClusterRole", name=role_name)) if may_read_role else None
    rules = (role or {}).get("rules") or []
    return [
        (right, f"{verb} {resource} {name}".rstrip() + where)
        for rights, granted, where in (
            (cluster_rights(prefix) + of_mounts, [], ""),
            (NAMESPACE_RIGHTS, rules, f" (in the ClusterRole {role_name})"),
        )
        for right in rights
        for verb, resource, name in right.uses()
        if not any(_covers(each, right.group, verb, resource) for each in granted)
        and not is_allowed(api, right.group, verb, resource, name)
    ]


def _covers(granted: Json, group: str, verb: str, resource: str) -> bool:
    asked = {"apiGroups": group, "verbs": verb, "resources": resource}
    return all({value, "*"}.intersection(granted.get(field, ())) for field, value in asked.items())


def is_allowed(api: Api, group: str, verb: str, resource: str, name: str = "") -> bool:
    resource, _, subresource = resource.partition("/")
    attributes = {
        "group": group,
        "verb": verb,
        "resource": resource,
        "subresource": subresource,
        "name": name,
    }
    review = api.post(path_of("SelfSubjectAccessReview"), {"spec": {"resourceAttributes": attributes}})
    return bool(review["status"]["allowed"])
