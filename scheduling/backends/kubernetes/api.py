"""One cluster's API as plain JSON, with a timeout on every call.

The `kubernetes` package supplies credentials and TLS. Its typed models are not used: building them costs
many times what parsing the JSON does, and custom resources have none.
"""

import io
import json
import ssl
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

import urllib3
import yaml

from scheduling.backends.interface import UnreachableError

Json = dict[str, Any]

TIMEOUT_S = 10.0
WATCH_S = 60
PAGE_SIZE = 500
CONNECTIONS = 32
THROTTLED_RETRIES = 2
RANCHER_ADVICE = (
    "Rancher's proxy takes service accounts' tokens only from 2.9, with JWT Authentication turned on for the cluster."
    " Turn that on, or use the API server's own address."
)

# kind: (group and version, plural)
KINDS = {
    "ClusterRole": ("rbac.authorization.k8s.io/v1", "clusterroles"),
    "ClusterRoleBinding": ("rbac.authorization.k8s.io/v1", "clusterrolebindings"),
    "ComputeDomain": ("resource.nvidia.com/v1beta1", "computedomains"),
    "Event": ("v1", "events"),
    "Ingress": ("networking.k8s.io/v1", "ingresses"),
    "Lease": ("coordination.k8s.io/v1", "leases"),
    "LimitRange": ("v1", "limitranges"),
    "LocalQueue": ("kueue.x-k8s.io/v1beta2", "localqueues"),
    "Namespace": ("v1", "namespaces"),
    "NetworkPolicy": ("networking.k8s.io/v1", "networkpolicies"),
    "Node": ("v1", "nodes"),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims"),
    "PersistentVolume": ("v1", "persistentvolumes"),
    "Pod": ("v1", "pods"),
    "PodGroup": ("scheduling.volcano.sh/v1beta1", "podgroups"),
    "PriorityClass": ("scheduling.k8s.io/v1", "priorityclasses"),
    "ResourceClaim": ("resource.k8s.io/v1", "resourceclaims"),
    "ResourceClaimTemplate": ("resource.k8s.io/v1", "resourceclaimtemplates"),
    "ResourceFlavor": ("kueue.x-k8s.io/v1beta2", "resourceflavors"),
    "ResourceQuota": ("v1", "resourcequotas"),
    "ResourceSlice": ("resource.k8s.io/v1", "resourceslices"),
    "Role": ("rbac.authorization.k8s.io/v1", "roles"),
    "RoleBinding": ("rbac.authorization.k8s.io/v1", "rolebindings"),
    "Secret": ("v1", "secrets"),
    "SelfSubjectAccessReview": ("authorization.k8s.io/v1", "selfsubjectaccessreviews"),
    "SelfSubjectReview": ("authentication.k8s.io/v1", "selfsubjectreviews"),
    "Service": ("v1", "services"),
    "ServiceAccount": ("v1", "serviceaccounts"),
    "StorageClass": ("storage.k8s.io/v1", "storageclasses"),
    "ValidatingAdmissionPolicy": ("admissionregistration.k8s.io/v1", "validatingadmissionpolicies"),
    "ValidatingAdmissionPolicyBinding": (
        "admissionregistration.k8s.io/v1",
        "validatingadmissionpolicybindings",
    ),
    "VirtualMachineInstance": ("kubevirt.io/v1", "virtualmachineinstances"),
}


class RefusedError(Exception):
    """The API server answered, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_quota_conflict(self) -> bool:
        """Writes to one namespace have raced to be counted in its quota, and this one was not made."""
        return self.status == 409 and "fulfilled on resourcequotas" in str(self)


def manifest(kind: str, name: str, namespace: str = "", labels: Json | None = None, **fields: Any) -> Json:
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    present = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": KINDS[kind][0], "kind": kind, "metadata": present, **fields}


def path_of(kind: str, namespace: str = "", name: str = "") -> str:
    version, plural = KINDS[kind]
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    return f"{root}{scope}/{plural}/{quote(name, safe='')}".rstrip("/")


def address_of(wanted: Json) -> str:
    return path_of(wanted["kind"], wanted["metadata"].get("namespace", ""), wanted["metadata"]["name"])


def is_rancher_proxy(server: str) -> bool:
    return "/k8s/clusters/" in server


def _plugin_of(kubeconfig: str) -> str:
    """The program or provider that is to supply a stored kubeconfig's credentials, if there is one."""
    user = yaml.safe_load(kubeconfig)["users"][0]["user"]
    return user.get("exec", {}).get("command") or user.get("auth-provider", {}).get("name", "")


class Api:
    """After an UnreachableError, it is unknown whether a write took effect."""

    def __init__(self, kubeconfig: str) -> None:
        from kubernetes import client, config  # Slow to import, and most processes never need it.

        self.configuration = client.Configuration()
        try:
            # Given as a stream, so that no path and no ambient kubeconfig is ever consulted.
            config.load_kube_config(io.StringIO(kubeconfig), None, self.configuration, persist_config=False)
            self._plugin = _plugin_of(kubeconfig)
        except Exception:
            # The error's own words could quote the file, which holds credentials.
            raise UnreachableError("Its kubeconfig cannot be used.") from None
        # The client only logs a plugin's failure, and would go on as nobody.
        if self._plugin and not (self.configuration.api_key or self.configuration.cert_file):
            raise UnreachableError(
                f"Its kubeconfig's plugin {self._plugin} is missing, or gave no credentials."
            )
        self.configuration.connection_pool_maxsize = CONNECTIONS
        self._connections = client.rest.RESTClientObject(self.configuration).pool_manager
        self._tls: tuple[object, ssl.SSLContext] | None = None

    def get(self, path: str, **query: Any) -> Json:
        return self._call("GET", path, query)

    def find(self, path: str) -> Json | None:
        return self._unless(404, "GET", path, {})

    def pages(self, path: str, **query: Any) -> Iterator[Json]:
        query["limit"] = PAGE_SIZE
        while True:
            page = self.get(path, **query)
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def items(self, path: str, **query: Any) -> list[Json]:
        return [item for page in self.pages(path, **query) for item in page["items"]]

    def post(self, path: str, body: Json) -> Json:
        return self._call("POST", path, {}, body)

    def create(self, wanted: Json) -> Json | None:
        """None if it exists already."""
        path = path_of(wanted["kind"], wanted["metadata"].get("namespace", ""))
        try:
            return self._call("POST", path, {"fieldManager": "berth", "fieldValidation": "Strict"}, wanted)
        except RefusedError as error:
            if error.status != 409 or error.is_quota_conflict:
                raise
            return None

    def apply(self, wanted: Json) -> Json:
        query = {"fieldManager": "berth", "force": "true", "fieldValidation": "Strict"}
        return self._call("PATCH", address_of(wanted), query, wanted, "application/apply-patch+yaml")

    def patch(self, path: str, change: Json) -> None:
        """Does nothing if the object has gone."""
        self._unless(404, "PATCH", path, {}, change, "application/strategic-merge-patch+json")

    def delete(self, path: str, **query: Any) -> list[Json]:
        """For a collection, returns what it held."""
        answer = self._unless(404, "DELETE", path, {"propagationPolicy": "Background", **query})
        return (answer or {}).get("items") or []

    def watch(self, path: str, since: str, **query: Any) -> Iterator[Json]:
        """Events after a resource version, until the server ends the watch."""
        query |= {
            "watch": 1,
            "resourceVersion": since,
            "timeoutSeconds": WATCH_S,
            "allowWatchBookmarks": "true",
        }
        response = self._request("GET", path, query, stream=True)
        try:
            for line in response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise RefusedError(event["object"].get("code", 500), event["object"].get("message", ""))
                yield event
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise UnreachableError("The connection to the API server was lost.") from error
        finally:
            response.close()

    def websocket_options(self) -> tuple[str, Json]:
        """The server, and what aiohttp needs to reach it. A plugin may be run, to renew the credentials."""
        options: Json = {"headers": self._headers(), "proxy": self.configuration.proxy or None}
        if str(self.configuration.host).startswith("https://"):
            files = self.configuration.cert_file, self.configuration.key_file
            if self._tls is None or self._tls[0] != files:
                self._tls = files, self._tls_context()
            options |= {"ssl": self._tls[1], "server_hostname": self.configuration.tls_server_name or None}
        return str(self.configuration.host), options

    def _tls_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.configuration.ssl_ca_cert)
        # Many clusters' authorities lack extensions that Python 3.13 began to ask for.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not self.configuration.verify_ssl:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self.configuration.cert_file:
            context.load_cert_chain(self.configuration.cert_file, self.configuration.key_file)
        return context

    def _headers(self) -> dict[str, str]:
        credentials: Any = self.configuration.auth_settings()
        return {"User-Agent": "berth"} | {each["key"]: each["value"] for each in credentials.values()}

    def _unless(self, status: int, *call: Any) -> Json | None:
        try:
            return self._call(*call)
        except RefusedError as error:
            if error.status != status:
                raise
            return None

    def _call(self, *request: Any) -> Json:
        try:
            return json.loads(self._request(*request).data)
        except ValueError as error:
            raise UnreachableError("What answered is not a Kubernetes API server.") from error

    def _request(
        self,
        method: str,
        path: str,
        query: Json,
        body: object = None,
        content_type: str = "application/json",
        *,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        headers = {"Content-Type": content_type, **self._headers()}
        for retries_left in range(THROTTLED_RETRIES, -1, -1):
            try:
                response = self._connections.request(
                    method,
                    f"{self.configuration.host}{path}?{urlencode(query)}",
                    # Unescaped, because an apply is parsed as YAML, which has no surrogate pairs.
                    body=None if body is None else json.dumps(body, ensure_ascii=False).encode(),
                    headers=headers,
                    timeout=urllib3.Timeout(connect=TIMEOUT_S, read=TIMEOUT_S + WATCH_S * stream),
                    retries=False,
                    preload_content=not stream,
                )
                if response.status < 300:
                    return response
                message = _message(response)
            except (urllib3.exceptions.HTTPError, OSError) as error:
                raise UnreachableError(f"The API server does not answer ({type(error).__name__}).") from error
            if response.status != 429 or not retries_left:
                break
            pause = response.headers.get("Retry-After", "")
            time.sleep(min(float(pause) if pause.isdecimal() else 1, TIMEOUT_S / 2))
        if response.status == 401 and self._plugin:
            message += f". Its credentials come from the plugin {self._plugin}."
        elif response.status == 401 and is_rancher_proxy(str(self.configuration.host)):
            message += f". {RANCHER_ADVICE}"
        # A broken webhook is a 500 too, but it stops one object and not the whole cluster.
        if response.status in (401, 429) or (response.status >= 500 and "webhook" not in message):
            raise UnreachableError(f"The API server answered {response.status}: {message}")
        raise RefusedError(response.status, message)


def _message(response: urllib3.BaseHTTPResponse) -> str:
    try:
        return str(json.loads(response.data)["message"])
    except (ValueError, KeyError, TypeError):
        return response.reason or ""
