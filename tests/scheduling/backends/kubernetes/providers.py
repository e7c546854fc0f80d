"""Stand-ins for Cluster API's controllers and for Cluster Autoscaler. Their resources are on the real API server."""

import itertools

from tests.services.processes import wait_until

NAMESPACE = "fleet"
CAPI = f"/apis/cluster.x-k8s.io/v1beta2/namespaces/{NAMESPACE}"
REQUESTS = f"/apis/autoscaling.x-k8s.io/v1/namespaces/{NAMESPACE}/provisioningrequests"
numbers = itertools.count(1)


def _definition(group, version, kind, **more):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    metadata = {"name": f"{kind.lower()}s.{group}"}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema, **more}]
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": versions},
    }


def install(plane):
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    plane.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}},
        _definition("cluster.x-k8s.io", "v1beta2", "MachineDeployment", subresources={"scale": scale}),
        _definition("cluster.x-k8s.io", "v1beta2", "Machine"),
        _definition("autoscaling.x-k8s.io", "v1", "ProvisioningRequest"),
    )
    for path in (f"{CAPI}/machines", f"{CAPI}/machinedeployments", REQUESTS):
        wait_until(lambda path=path: plane.admin.get(path).is_success, path)


class MachineController:
    """When it shrinks a deployment it takes marked machines first, and then the oldest, busy or not."""

    def __init__(self, kubelet, replicas):
        self.kubelet, self.plane, self.name = kubelet, kubelet.plane, f"gpus-{next(numbers)}"
        self.sizes, self.delivers, self.node_fields = [], True, {}
        self._create("MachineDeployment", {"name": self.name}, spec={"replicas": replicas})

    def _create(self, kind, metadata, **fields):
        body = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, **fields}
        self.plane.create(f"{CAPI}/{kind.lower()}s", body)

    def machines(self):
        return self.plane.items(
            f"{CAPI}/machines", labelSelector=f"cluster.x-k8s.io/deployment-name={self.name}"
        )

    def reconcile(self):
        replicas = self.plane.get(f"{CAPI}/machinedeployments/{self.name}")["spec"]["replicas"]
        self.sizes += [replicas] if self.sizes[-1:] != [replicas] else []
        machines = self.machines()
        for _ in range(replicas - len(machines)):
            labels = {"cluster.x-k8s.io/deployment-name": self.name}
            self._create("Machine", {"name": f"machine-{next(numbers):03}", "labels": labels})
        machines.sort(
            key=lambda one: "cluster.x-k8s.io/delete-machine" not in one["metadata"].get("annotations", {})
        )
        for machine in machines[: max(len(machines) - replicas, 0)]:
            self.plane.delete(f"{CAPI}/machines/{machine['metadata']['name']}")
            if "status" in machine:
                self.plane.delete(f"/api/v1/nodes/{machine['status']['nodeRef']['name']}")
        for machine in self.machines():
            if self.delivers and "status" not in machine:
                name = machine["metadata"]["name"]
                self.kubelet.add_node(f"node-{name}", **self.node_fields)
                self.plane.patch(f"{CAPI}/machines/{name}", {"status": {"nodeRef": {"name": f"node-{name}"}}})


class ClusterAutoscaler:
    def __init__(self, kubelet):
        self.kubelet, self.plane, self.counts, self.failure = kubelet, kubelet.plane, [], ""

    def _idle(self):
        pods = [pod for pod in self.plane.pods() if pod["status"]["phase"] not in ("Succeeded", "Failed")]
        busy = {pod["spec"].get("nodeName") for pod in pods}
        return [
            node["metadata"]
            for node in self.plane.items("/api/v1/nodes")
            if node["metadata"]["name"] not in busy
        ]

    def reconcile(self):
        for request in self.plane.items(REQUESTS):
            if "status" not in request:
                (pods,) = request["spec"]["podSets"]
                self.plane.get(
                    f"/api/v1/namespaces/{NAMESPACE}/podtemplates/{pods['podTemplateRef']['name']}"
                )
                self.counts.append(pods["count"])
                for _ in range(0 if self.failure else pods["count"] - len(self._idle())):
                    self.kubelet.add_node(f"node-{next(numbers):03}")
                outcome = {"type": "Failed" if self.failure else "Provisioned", "status": "True"}
                status = {"conditions": [{**outcome, "message": self.failure}]}
                self.plane.patch(f"{REQUESTS}/{request['metadata']['name']}", {"status": status})

    def scale_down(self):
        for node in self._idle():
            if "cluster-autoscaler.kubernetes.io/scale-down-disabled" not in node.get("annotations", {}):
                self.plane.delete(f"/api/v1/nodes/{node['name']}")
