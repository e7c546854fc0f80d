"""The cluster-wide guardrails: priority classes, and admission policies for Berth's namespaces."""

from catalogue.vendors import vendors
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json, manifest
from scheduling.backends.kubernetes.resources import gpu_resources

MAX_GPUS_PER_POD = 8
# These only order pods that wait. The engine is the one that preempts.
PRIORITIES = {"committed": 200, "on-demand": 100, "preemptible": 0}
RBAC = "rbac.authorization.k8s.io"
# Any other kind reaches storage that is not the workspace's, such as the site's NFS server.
WORKSPACE_VOLUMES = (
    "configMap",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "persistentVolumeClaim",
    "projected",
    "secret",
)

_CONTAINERS = {"containers": "object.spec.containers + object.spec.?initContainers.orValue([])"}


def cluster_guardrails(prefix: str) -> list[Json]:
    """Berth's rights name these one by one, so a new rule goes into a policy that is here already."""
    own = {names.INSTANCE: prefix}
    priorities = [
        manifest("PriorityClass", names.priority_class(prefix, plan), value=value, preemptionPolicy="Never")
        for plan, value in PRIORITIES.items()
    ]
    return [
        *priorities,
        *_pod_policy(prefix, own),
        *_workspace_policy(prefix, own | {names.WORKSPACE: "true"}),
        *admission_policy(
            f"{prefix}-services",
            [rule("", ["services"], ["CREATE", "UPDATE"])],
            {"a Service may not claim external IPs": "size(object.spec.?externalIPs.orValue([])) == 0"},
            namespaces=own,
        ),
    ]


def rule(group: str, resources: list[str], operations: list[str]) -> Json:
    return {"apiGroups": [group], "apiVersions": ["*"], "resources": resources, "operations": operations}


def admission_policy(
    name: str,
    rules: list[Json],
    demands: dict[str, str],
    *,
    variables: dict[str, str] | None = None,
    namespaces: dict[str, str] | None = None,
    when: str = "true",
) -> list[Json]:
    """A policy and its binding. `demands` maps the message of each refusal to what must hold."""
    selector = {"namespaceSelector": {"matchLabels": namespaces}} if namespaces else {}
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules, **selector},
        "matchConditions": [{"name": "applies", "expression": when}],
        "variables": [{"name": key, "expression": value} for key, value in (variables or {}).items()],
        "validations": [
            {"expression": expression, "message": message, "reason": "Forbidden"}
            for message, expression in demands.items()
        ],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        manifest("ValidatingAdmissionPolicy", name, spec=policy),
        manifest("ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]


def _pod_policy(prefix: str, namespaces: dict[str, str]) -> list[Json]:
    variables = _CONTAINERS | {
        "limits": "variables.containers.map(c, c.?resources.?limits.orValue({}))",
        "gpus": f"variables.limits.map(l, l.filter(name, name.matches('{gpu_resources()}'))"
        ".map(name, quantity(string(l[name])).asInteger()).sum())",
    }
    demands = {
        "a container with GPUs must set limits for cpu and memory": (
            f"variables.limits.all(l, !l.exists(name, name.matches('{gpu_resources()}')) || "
            "('cpu' in l && 'memory' in l))"
        ),
        f"a pod may have at most {MAX_GPUS_PER_POD} GPUs over all its containers": (
            f"variables.gpus.sum() <= {MAX_GPUS_PER_POD}"
        ),
    }
    for vendor in vendors().values():
        if variable := vendor.visibility_variable:
            demands[f"GPUs are asked for as resources, not with {variable}"] = (
                "variables.containers.all(c, c.?env.orValue([]).all(e, "
                f"e.name != '{variable}' || e.?value.orValue('') in {list(vendor.invisible)}))"
            )
    rules = [rule("", ["pods"], ["CREATE"])]
    return admission_policy(f"{prefix}-pods", rules, demands, variables=variables, namespaces=namespaces)


def _workspace_policy(prefix: str, namespaces: dict[str, str]) -> list[Json]:
    variables = _CONTAINERS | {
        "nodes": f"namespaceObject.metadata.?annotations[?'{names.ALLOWED_NODES}'].orValue('').split(',')",
        "pin": f"'{names.pin_resource('')}' + request.namespace",
        "terms": "object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution"
        ".?nodeSelectorTerms.orValue([])",
        "networks": f"namespaceObject.metadata.?annotations[?'{names.ALLOWED_NETWORKS}'].orValue('').split(',')",
        "annotations": "object.metadata.?annotations.orValue({})",
        "images": "oldObject == null ? [] : "
        "(oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image)",
    }
    of_new_pods = {
        "a workspace's pods run only on the workspace's own nodes": (
            "[string(object.spec.?nodeName.orValue('')), "
            f"string(object.spec.?nodeSelector[?'{names.HOSTNAME}'].orValue(''))]"
            ".all(node, node == '' || node in variables.nodes) && variables.terms.all(term, "
            "(term.?matchExpressions.orValue([]) + term.?matchFields.orValue([])).all(match, "
            f"!(match.key in ['{names.HOSTNAME}', 'metadata.name']) || match.operator != 'In' || "
            "match.values.exists(node, node in variables.nodes)))"
        ),
        "leave the workspace's own resource, berth/NAMESPACE, at its default": (
            "variables.containers.all(c, string(c.?resources.?limits[?variables.pin].orValue('0')) == '1')"
        ),
        # A cluster's default class is filled in before this runs, so the message names a way out.
        f"a workspace's pods cannot have a priority class above {names.priority_class(prefix, 'preemptible')}": (
            "object.spec.?priority.orValue(0) <= 0"
        ),
        "a workspace's pods mount only claims, secrets, config maps and empty folders": (
            "object.spec.?volumes.orValue([]).all(v, "
            f"{' || '.join(f'has(v.{kind})' for kind in WORKSPACE_VOLUMES)})"
        ),
        "a workspace's pods join only the pool's RDMA networks, and only if it was ordered with rdma": (
            "!('v1.multus-cni.io/default-network' in variables.annotations) && "
            f"variables.annotations[?'{names.NETWORKS}'].orValue('').split(',')"
            ".all(network, network == '' || network.trim() in variables.networks)"
        ),
    }
    is_pod = "request.resource.resource == 'pods'"
    demands = {
        message: f"!({is_pod} && oldObject == null) || ({demand})" for message, demand in of_new_pods.items()
    }
    demands["set imagePullPolicy: Always on every container, since nodes keep other tenants' images"] = (
        f"!({is_pod}) || variables.containers.all(c, c.imagePullPolicy == 'Always' || c.image in variables.images)"
    )
    # Whoever may delete the namespace is Berth, an administrator or one of the cluster's controllers.
    demands[f"the names berth and {names.WORKSPACE_ACCOUNT} are kept for Berth's own objects"] = (
        f"{is_pod} || !((object == null ? oldObject : object).metadata.name in ['berth', '{names.WORKSPACE_ACCOUNT}'])"
        " || authorizer.group('').resource('namespaces').check('delete').allowed()"
    )
    rules = [
        rule("", ["pods"], ["CREATE", "UPDATE"]),
        rule("", ["serviceaccounts"], ["UPDATE", "DELETE"]),
        rule(RBAC, ["roles", "rolebindings"], ["CREATE", "UPDATE", "DELETE"]),
    ]
    return admission_policy(
        f"{prefix}-workspaces", rules, demands, variables=variables, namespaces=namespaces
    )
