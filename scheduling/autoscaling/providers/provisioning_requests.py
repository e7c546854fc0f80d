"""Asks Cluster Autoscaler for nodes, all or none. It also removes them, so those that Berth keeps are protected."""

from functools import cached_property

from catalogue.vendors import vendors
from scheduling.autoscaling.providers.custom import CustomApi
from scheduling.autoscaling.providers.interface import Provider, Seen, Wanted
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json, path_of
from scheduling.backends.kubernetes.options import Options
from scheduling.models import ScaleUp

GROUP = "autoscaling.x-k8s.io"
PROTECTED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
# Never pulled: no pod is made from the template.
IMAGE = "pause"


class ProvisioningRequests(Provider):
    lingering = True
    withdraws_in_part = False

    @cached_property
    def api(self) -> CustomApi:
        return CustomApi(self.group.pool.kubeconfig)

    @cached_property
    def options(self) -> Options:
        return Options.model_validate(self.group.pool.options)

    def converge(self, wanted: Wanted) -> Seen:
        version, root = self.api.root(GROUP, self.group.namespace)
        self._protect(wanted)
        requests = f"{root}/provisioningrequests"
        templates = f"/api/v1/namespaces/{self.group.namespace}/podtemplates"
        waiting = {f"{self.options.prefix}-scale-up-{request.pk}": request for request in wanted.requests}
        made, described = self._own(requests), self._own(templates)
        for path, found in ((requests, made), (templates, described)):
            for name in found.keys() - waiting.keys():
                self.api.delete(f"{path}/{name}")
        for name, request in waiting.items():
            if name not in described:
                self.api.post(templates, self._template(name))
            if name not in made:
                self.api.post(requests, self._request(version, name, request, len(wanted.empty)))
        failed = {
            waiting[name].pk: str(condition.get("message") or condition.get("reason", ""))[:500]
            for name in made.keys() & waiting.keys()
            for condition in made[name].get("status", {}).get("conditions") or ()
            if (condition["type"], condition["status"]) == ("Failed", "True")
        }
        return Seen(failed=failed)

    @property
    def _labels(self) -> dict[str, str]:
        return {names.INSTANCE: self.options.prefix, names.POOL: str(self.group.pool_id)}

    def _own(self, path: str) -> dict[str, Json]:
        found = self.api.items(path, labelSelector=_selector(self._labels))
        return {item["metadata"]["name"]: item for item in found}

    def _protect(self, wanted: Wanted) -> None:
        for node in self.api.items(path_of("Node"), labelSelector=_selector(self.options.node_selector)):
            name = node["metadata"]["name"]
            is_protected = (node["metadata"].get("annotations") or {}).get(PROTECTED) == "true"
            if name in (wanted.leaving if is_protected else wanted.members):
                self.api.annotate(path_of("Node", name=name), PROTECTED, None if is_protected else "true")

    def _template(self, name: str) -> Json:
        """A pod that takes all the cards of a node."""
        cards = {vendors()[self.group.gpu_model.vendor].resource: self.group.gpus}
        spec = {
            "containers": [
                {"name": "node", "image": IMAGE, "resources": {"limits": cards, "requests": cards}}
            ],
            "nodeSelector": self.options.node_selector,
            "tolerations": [{"key": key, "operator": "Exists"} for key in self.options.tolerated],
        }
        return {"metadata": {"name": name, "labels": self._labels}, "template": {"spec": spec}}

    def _request(self, version: str, name: str, request: ScaleUp, empty_nodes: int) -> Json:
        return {
            "apiVersion": version,
            "kind": "ProvisioningRequest",
            "metadata": {"name": name, "labels": self._labels},
            "spec": {
                "provisioningClassName": self.group.provisioning_class,
                "parameters": {"ValidUntilSeconds": str(self.group.timeout_minutes * 60)},
                # The autoscaler fills the empty nodes before it adds any.
                "podSets": [{"podTemplateRef": {"name": name}, "count": request.outstanding + empty_nodes}],
            },
        }


def _selector(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())
