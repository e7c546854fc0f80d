"""A real Kubernetes control plane on loopback: etcd, API server, controller manager and scheduler."""

import secrets
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.services.processes import DIES_WITH_PARENT, Process, free_port, port_is_open, wait_until
from tests.services.programs import find_program

Json = dict[str, Any]

CONTROLLERS = (
    "job,deployment,replicaset,resourcequota,namespace,garbagecollector,serviceaccount,disruption,podgc,"
    "ttl-after-finished,clusterrole-aggregation,persistentvolume-binder,pvc-protection,pv-protection,serviceaccount-token,"
    "resource-claim-controller"
)
# The stand-in kubelet sends no heartbeats, and its pods have no addresses.
CONTROLLERS_OF_REAL_NODES = "endpointslice,nodelifecycle,taint-eviction-controller,root-ca-cert-publisher"
NODE_GRACE_S = 20  # After this much silence a node is not ready. Kubernetes' default is 50.
SERVICE_NETWORK = "10.96.0.0/16"


class ControlPlane:
    """`admin` is an HTTP client with all rights, and `kubeconfig` a file with the same."""

    def __init__(
        self,
        folder: Path,
        cleanup: ExitStack,
        address: str = "127.0.0.1",
        *,
        real_nodes: bool = False,
        api_server_flags: Json | None = None,
    ) -> None:
        self.folder, self.address = folder, address
        self.port = free_port()
        self.url = f"https://{address}:{self.port}"
        self.certificate = folder / "apiserver.crt"
        self._cleanup = cleanup
        self._prefix = DIES_WITH_PARENT if real_nodes else ()
        token = secrets.token_hex(16)
        self.api_server = self._start_api_server(self._start_etcd(), token, api_server_flags or {})
        self.admin = self.client(token)
        self.api_server.wait_until_ready(self._is_ready)
        self.kubeconfig = self.write_kubeconfig("admin", token)
        self._start_controllers(real_nodes)
        self.scheduler = self._start_scheduler()
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        wait_until(lambda: self.admin.get(account).is_success, "the controller manager", timeout=120)
        self._wait_for_scheduler()

    def client(self, token: str) -> httpx.Client:
        client = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=self.certificate),
            timeout=60,
            trust_env=False,
        )
        return self._cleanup.enter_context(client)

    def write_kubeconfig(self, name: str, token: str) -> Path:
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
            "current-context": "test",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return path

    def service_account_kubeconfig(self, namespace: str, name: str) -> Path:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        granted = self.create(path, {"spec": {"expirationSeconds": 4 * 3600}})
        return self.write_kubeconfig(f"{namespace}-{name}", granted["status"]["token"])

    def get(self, path: str) -> Json:
        return _body(self.admin.get(path))

    def items(self, path: str, **query: str) -> list[Json]:
        return _body(self.admin.get(path, params=query))["items"]

    def create(self, path: str, body: Json) -> Json:
        return _body(self.admin.post(path, json=body))

    def patch(self, path: str, change: Json) -> Json:
        headers = {"Content-Type": "application/merge-patch+json"}
        return _body(self.admin.patch(path, json=change, headers=headers))

    def delete(self, path: str, **query: str) -> None:
        _body(self.admin.delete(path, params=query))

    def apply(self, *manifests: Json) -> None:
        """As `kubectl apply --server-side` does."""
        for manifest in manifests:
            version, metadata = manifest["apiVersion"], manifest["metadata"]
            path = f"/apis/{version}" if "/" in version else f"/api/{version}"
            plural = next(
                kind["name"] for kind in self.get(path)["resources"] if kind["kind"] == manifest["kind"]
            )
            if "namespace" in metadata:
                path += f"/namespaces/{metadata['namespace']}"
            response = self.admin.patch(
                f"{path}/{plural}/{metadata['name']}",
                json=manifest,
                params={"fieldManager": "test", "force": "true", "fieldValidation": "Strict"},
                headers={"Content-Type": "application/apply-patch+yaml"},
            )
            _body(response)

    def pods(self) -> list[Json]:
        return self.items("/api/v1/pods")

    def clear(self) -> None:
        """Removes all work and nodes. Namespaces stay, since deleting one takes many seconds."""
        self.remove_work(grace_s=0)
        self.delete("/api/v1/nodes")
        self.delete("/apis/resource.k8s.io/v1/resourceslices")

    def release(self) -> None:
        """Forgets which portal has claimed it, so that the next database's can."""
        for namespace in (each["metadata"] for each in self.items("/api/v1/namespaces")):
            if "berth/portal" in namespace.get("annotations", {}):
                released = {"metadata": {"annotations": dict.fromkeys(namespace["annotations"])}}
                self.patch(f"/api/v1/namespaces/{namespace['name']}", released)

    def remove_work(self, *, grace_s: int) -> None:
        self.release()
        for group, plural in (
            ("apis/apps/v1", "deployments"),
            ("apis/apps/v1", "replicasets"),
            ("apis/batch/v1", "jobs"),
            ("api/v1", "pods"),
            ("api/v1", "persistentvolumeclaims"),
            ("apis/resource.k8s.io/v1", "resourceclaims"),
        ):
            for namespace in {each["metadata"]["namespace"] for each in self.items(f"/{group}/{plural}")}:
                path = f"/{group}/namespaces/{namespace}/{plural}"
                self.delete(path, gracePeriodSeconds=str(grace_s), propagationPolicy="Background")

    def stop_api_server(self) -> None:
        self.api_server.kill()

    def start_api_server(self) -> None:
        self.api_server.start()
        self.api_server.wait_until_ready(self._is_ready)

    def _is_ready(self) -> bool:
        try:
            return self.admin.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def _wait_for_scheduler(self) -> None:
        """It is at work once it says that a pod has no node to go to."""
        pods, spec = "/api/v1/namespaces/default/pods", {"containers": [{"name": "probe", "image": "none"}]}
        self.create(pods, {"metadata": {"name": "probe"}, "spec": spec})
        self.scheduler.wait_until_ready(lambda: self.get(f"{pods}/probe")["status"].get("conditions"))
        self.delete(f"{pods}/probe")

    def _start(self, program: str, flags: Json) -> Process:
        command = [find_program(program), *(f"--{name}={value}" for name, value in flags.items())]
        process = Process([*self._prefix, *command], self.folder / f"{program}.log")
        self._cleanup.callback(process.kill)
        return process

    def _start_etcd(self) -> str:
        port = free_port()
        clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
        flags = {
            "data-dir": self.folder / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
            "unsafe-no-fsync": "true",
        }
        self._start("etcd", flags).wait_until_ready(lambda: port_is_open(port))
        return clients

    def _start_api_server(self, etcd: str, token: str, more_flags: Json) -> Process:
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        key = self.folder / "service-accounts.key"
        key.write_bytes(
            rsa.generate_private_key(65537, 2048).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        flags = {
            "etcd-servers": etcd,
            "cert-dir": self.folder,
            "bind-address": self.address,
            "secure-port": self.port,
            "advertise-address": self.address,
            "endpoint-reconciler-type": "none",
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "allow-privileged": "true",
            "kubelet-preferred-address-types": "InternalIP",
            "service-cluster-ip-range": SERVICE_NETWORK,
            "service-account-issuer": self.url,
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
        }
        process = self._start("kube-apiserver", flags | more_flags)
        process.wait_until_ready(
            lambda: port_is_open(self.port, self.address) and (self.folder / "apiserver.key").exists()
        )
        return process

    def _start_controllers(self, real_nodes: bool) -> None:
        flags = {
            "kubeconfig": self.kubeconfig,
            "secure-port": 0,
            "leader-elect": "false",
            "service-account-private-key-file": self.folder / "service-accounts.key",
            "root-ca-file": self.certificate,
            "controllers": f"{CONTROLLERS},{CONTROLLERS_OF_REAL_NODES}" if real_nodes else CONTROLLERS,
            "node-monitor-grace-period": f"{NODE_GRACE_S}s",
            "node-monitor-period": "1s",
            "kube-api-qps": 1000,
            "kube-api-burst": 1000,
            "pvclaimbinder-sync-period": "1s",
            "resource-quota-sync-period": "20s",  # A count that an outage left wrong would stay for 5 min.
        }
        self._start("kube-controller-manager", flags)

    def _start_scheduler(self) -> Process:
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000},
        }
        (self.folder / "scheduler.yaml").write_text(yaml.safe_dump(config))
        return self._start("kube-scheduler", {"config": self.folder / "scheduler.yaml", "secure-port": 0})


def _body(response: httpx.Response) -> Json:
    if response.is_error:
        raise RuntimeError(f"{response.request.method} {response.url.path}: {response.text}")
    return response.json()


@contextmanager
def control_plane(api_server_flags: Json | None = None) -> Iterator[ControlPlane]:
    with tempfile.TemporaryDirectory(prefix="berth-kubernetes-") as folder, ExitStack() as cleanup:
        yield ControlPlane(Path(folder), cleanup, api_server_flags=api_server_flags)
