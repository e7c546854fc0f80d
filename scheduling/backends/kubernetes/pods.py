"""The manifests of an order's pods, and of what they need beside them."""

import base64
import json
import re
from collections.abc import Sequence
from itertools import cycle, islice

from catalogue.models import Kind
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json, manifest
from scheduling.backends.kubernetes.dra.claims import add_claims
from scheduling.backends.kubernetes.helpers import add_helpers
from scheduling.backends.kubernetes.mounts import pod_volumes, volume_mount
from scheduling.backends.kubernetes.queueing import hand_over
from scheduling.backends.kubernetes.resources import DISK, hiding_variables, quantities
from scheduling.backends.kubernetes.runs import Run
from scheduling.backends.kubernetes.signals import add_signaller
from scheduling.models import DRAIN_S, GRACE_S, Attachment
from scheduling.orders.environment import berth_variables, registry_credential, secret_variables
from scheduling.orders.mounts import Mount, mounts_of
from scheduling.orders.ports import ports_of
from scheduling.orders.volumes import require_mountable

RENDEZVOUS_PORT = 29500
USERS_GID = 100  # the group of Jupyter's images
RESTART_POLICIES = {Kind.JOB: "Never", Kind.INFERENCE: "Always"}


def attachments_of(run: Run) -> list[Attachment]:
    """A pass has read them for all its runs at once."""
    attached = getattr(run.order, "attached", None)
    return list(run.order.attachments.all()) if attached is None else attached


def is_gated(run: Run) -> bool:
    """A gang is held back until all its pods exist. A replacement in a running service waits for nobody."""
    return len(run.nodes) > 1 and not run.placement.started_at


def member_labels(run: Run, attachments: Sequence[Attachment]) -> dict[str, str]:
    labels = run.labels | {names.SERVICE: str(run.service)}
    for attachment in attachments:
        if attachment.resource.kind == Kind.NETWORK:
            labels |= {names.PRIVATE: "true", names.network_label(attachment.resource_id): "true"}
    return labels


def volume_claims(attachments: Sequence[Attachment]) -> dict[str, str]:
    """Each claim's mount path."""
    return {
        names.volume_claim(a.resource_id): a.mount_path for a in attachments if a.resource.kind == Kind.VOLUME
    }


def scheduling_fields(run: Run, replica: int) -> Json:
    """Affinity and not `nodeName`, so that the scheduler still checks that the node has room."""
    node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [run.nodes[replica]]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [node]}}
    return {
        "affinity": {"nodeAffinity": required},
        "tolerations": [{"key": key, "operator": "Exists"} for key in run.snapshot.options.tolerated],
        "priorityClassName": names.priority_class(run.snapshot.options.prefix, run.placement.plan),
        "terminationGracePeriodSeconds": GRACE_S,
    }


def pod_manifest(run: Run, replica: int, attachments: Sequence[Attachment]) -> Json:
    order, claims = run.order, volume_claims(attachments)
    mounts = mounts_of(order, run.snapshot.pool)
    for attachment in attachments:
        require_mountable(attachment.resource, len(set(run.nodes)))
    spec = {
        **scheduling_fields(run, replica),
        "containers": [_container(run, replica, claims, mounts)],
        "restartPolicy": RESTART_POLICIES.get(Kind(order.kind), "OnFailure"),
        "serviceAccountName": names.WORK_ACCOUNT,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "volumes": [
            # PyTorch's loaders and NCCL need far more than a container's default 64 MiB.
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
            *({"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims),
            *pod_volumes(mounts),
        ],
    }
    if is_gated(run):
        spec["schedulingGates"] = [{"name": names.GATE}]
    if _has_peers(run):
        spec |= {"hostname": f"replica-{replica}", "subdomain": run.name}
    if order.registry_credential:
        spec["imagePullSecrets"] = [{"name": f"{run.name}-registry"}]
    if run.snapshot.options.runtime_class:
        spec["runtimeClassName"] = run.snapshot.options.runtime_class
    if claims or mounts:
        # A new volume is root's, and the image's user may be anyone.
        spec["securityContext"] = {"fsGroup": USERS_GID, "fsGroupChangePolicy": "OnRootMismatch"}
    labels = member_labels(run, attachments) | {
        names.REPLICA: str(replica),
        names.REVISION: str(order.revision),
    }
    pod = manifest("Pod", run.pod_name(replica), run.namespace, labels, spec=spec)
    if networks := list(islice(cycle(run.snapshot.options.rdma_networks), order.rdma)):
        pod["metadata"]["annotations"] = {names.NETWORKS: ",".join(networks)}
    if order.has_files:
        add_helpers(run, pod)
    add_claims(run, replica, pod)
    if order.signal:
        add_signaller(run, pod)
    hand_over(run, replica, pod)
    return pod


def companion_kinds(run: Run) -> list[str]:
    needed = {
        "Secret": _has_secret_variables(run) or run.order.registry_credential,
        "Service": _has_peers(run),
        "PodGroup": run.snapshot.options.queueing == "volcano",
    }
    return [kind for kind, is_needed in needed.items() if is_needed]


def companions(run: Run) -> list[Json]:
    order, options, found = run.order, run.snapshot.options, []
    if _has_secret_variables(run):
        token = {"JUPYTER_TOKEN": order.access_token} if order.access_token else {}
        found.append(secret(run, run.name, secret_variables(order) | token))
    if credential := registry_credential(order):
        login = {"username": credential.username, "password": credential.value}
        config = {".dockerconfigjson": json.dumps({"auths": {credential.server: login}})}
        found.append(secret(run, f"{run.name}-registry", config, "kubernetes.io/dockerconfigjson"))
    if _has_peers(run):
        selector = {names.PLACEMENT: str(run.placement.pk)}
        spec = {"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": True}
        found.append(manifest("Service", run.name, run.namespace, run.labels, spec=spec))
    if options.queueing == "volcano":
        priority = names.priority_class(options.prefix, run.placement.plan)
        group = {
            "minMember": len(run.nodes),
            "queue": options.queue or "default",
            "priorityClassName": priority,
        }
        found.append(manifest("PodGroup", run.name, run.namespace, run.labels, spec=group))
    return found


def secret(run: Run, name: str, values: dict[str, str], type: str = "Opaque") -> Json:
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    return manifest("Secret", name, run.namespace, run.labels, type=type, data=data)


def _container(run: Run, replica: int, claims: dict[str, str], mounts: Sequence[Mount]) -> Json:
    order, ports = run.order, ports_of(run.order)
    variables = {**berth_variables(run.placement, replica), **_rendezvous(run, replica), **order.env}
    variables |= hiding_variables(run.vendor.slug if order.gpus else "")
    disk = run.disk_limit(replica)
    volumes = {"/dev/shm": "shm"} | {path: claim for claim, path in claims.items()}
    container = {
        "name": names.CONTAINER,
        "image": order.image,
        # Otherwise anyone could run, by its name, a private image that another tenant has pulled.
        "imagePullPolicy": "Always",
        "command": [_literal(word) for word in order.command],
        "args": [_literal(word) for word in order.args],
        "env": [{"name": name, "value": _literal(str(value))} for name, value in variables.items()],
        "ports": [{"containerPort": port} for port in ports],
        # The engine does not count disks, so the scheduler must not refuse a pod for one.
        "resources": {"limits": quantities(run.resources(replica)) | disk, "requests": {DISK: "0"}},
        "volumeMounts": [
            *({"name": name, "mountPath": path} for path, name in volumes.items()),
            *map(volume_mount, mounts),
        ],
    }
    if _has_secret_variables(run):
        container["envFrom"] = [{"secretRef": {"name": run.name}}]
    if ports and order.kind != Kind.CONTAINER:
        container["readinessProbe"] = {"tcpSocket": {"port": ports[0]}, "periodSeconds": 2}
    if ports and order.kind == Kind.INFERENCE:
        container["lifecycle"] = {"preStop": {"sleep": {"seconds": DRAIN_S}}}
    return container


def _rendezvous(run: Run, replica: int) -> dict[str, object]:
    """`torchrun` reads each of its options from a variable named PET_ and the option."""
    if run.order.kind != Kind.JOB:
        return {}
    settings: dict[str, object] = {
        "MASTER_ADDR": f"replica-0.{run.name}.{run.namespace}.svc" if _has_peers(run) else "localhost",
        "MASTER_PORT": RENDEZVOUS_PORT,
        "NNODES": len(run.nodes),
        "NODE_RANK": replica,
        "NPROC_PER_NODE": len(run.placement.assignments[replica]["devices"]) or 1,
    }
    return settings | {f"PET_{name}": value for name, value in settings.items()}


def _has_peers(run: Run) -> bool:
    return run.order.kind == Kind.JOB and len(run.nodes) > 1


def _has_secret_variables(run: Run) -> bool:
    return bool(run.order.secrets or run.order.access_token)


def _literal(text: str) -> str:
    """Kubernetes would expand $(NAME) and halve $$."""
    return re.sub(r"\$(?=[$(])", "$$", text)
