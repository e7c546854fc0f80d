"""A pool on the real control plane, driven in this process with only the rights that Berth prints."""

import io

from django.core.management import CommandError, call_command

from billing import verify as books
from billing.models import LedgerLine
from catalogue.models import Service, Site
from scheduling import verify as fleet
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.kubeconfigs import kubeconfig_inline
from scheduling.backends.sync import pool_sync
from scheduling.cycle.run import cycle_run
from scheduling.models import ENDED, Allocation, Lifecycle, Order, Pool
from scheduling.orders.actions import order_cancel
from scheduling.orders.restoring import volume_purge
from scheduling.wording import sentence
from tests.portal.kinds import offer_every_kind
from tests.services.processes import wait_until

TIMEOUT_S = 240  # One wait may cover 200 orders, or the pull of PyTorch's image, on a busy machine.


class Rig:
    def __init__(self, halls, kubelet, kubeconfig):
        self.halls, self.kubelet, self.plane = halls, kubelet, kubelet.plane
        offer_every_kind(halls)
        Pool.objects.update(lifecycle=Lifecycle.RETIRED)
        self.pool = Pool.objects.create(
            slug="cluster",
            site=Site.objects.create(slug="hall-k", name="Hall K", country="US", residency=["US"]),
            backend="kubernetes",
            gpu_isolation=True,
            kubeconfig=kubeconfig_inline(kubeconfig.read_text(), folder=kubeconfig.parent),
        )
        self.namespace = names.project_namespace("berth", halls.vision.pk)

    def configure(self, **options):
        Pool.objects.filter(pk=self.pool.pk).update(options=options)

    def add_nodes(self, *nodes, **fields):
        for name in nodes:
            self.kubelet.add_node(name, **fields)
        listed = self.pool.nodes.filter(name__in=nodes, missing=False, unschedulable="")
        self.until(lambda: listed.count() == len(nodes), "the nodes to be listed")

    def node(self, name):
        return self.pool.nodes.get(name=name)

    def order(self, service="job", **fields):
        return self.halls.order(service=service, **fields)

    def running(self, service="job", **fields):
        return self.reach(self.order(service, **fields), "running")

    def step(self):
        cycle_run()
        pool_sync(self.pool.pk)
        self.pool.refresh_from_db()

    def until(self, condition, what="a condition"):
        def stepped():
            self.step()
            return condition()

        try:
            return wait_until(stepped, what, TIMEOUT_S, every=0.15)
        except TimeoutError as error:
            pods = [(path_of(pod), pod["spec"].get("nodeName"), pod["status"]) for pod in self.plane.pods()]
            raise TimeoutError(f"{error}; the pool's fault: {self.pool.fault!r}; pods: {pods}") from None

    def reach(self, order, state):
        def arrived():
            order.refresh_from_db()
            return order.state in (state, *ENDED)

        try:
            self.until(arrived, f"{order} to be {state}")
        finally:
            assert order.state == state, list(order.events.values_list("to_state", "reason"))
        return order

    def rerun(self, order):
        """Waits until it runs on a newer placement than the one that `order` last knew."""
        first = order.placement_id
        newer = order.placements.filter(pk__gt=first, started_at__isnull=False)
        self.until(newer.exists, f"{order} to run again")
        return self.reach(order, "running")

    def cancel(self, *orders):
        for order in orders:
            order_cancel(actor="test", order=order)
        for order in orders:
            self.reach(order, "cancelled")

    def purge(self, volume):
        volume_purge(actor="test", order=volume)
        self.until(Order.objects.filter(pk=volume.pk, purge_at=None).exists, f"{volume} to be purged")

    def objects(self, plural, group="api/v1", namespace=None, **query):
        return self.plane.items(f"/{group}/namespaces/{namespace or self.namespace}/{plural}", **query)

    def pods(self, order):
        return self.plane.items("/api/v1/pods", labelSelector=f"{names.ORDER}={order.pk}")

    def assert_clean(self):
        """Nothing of any order is left, in the cluster or on a device, and the books agree."""
        self.until(lambda: not self.pool.placements.live().exists(), "every device to be released")
        mine = f"{names.POOL}={self.pool.pk}"
        self.until(lambda: not self.plane.items("/api/v1/pods", labelSelector=mine), "the pods to go")
        assert not Allocation.objects.exists()
        assert self.objects("secrets") == self.objects("services") == []
        assert fleet.mismatches() + books.mismatches() == []


class RealRig(Rig):
    """The pool has the cluster's real nodes. Those have this machine's CPUs and memory, so orders are small."""

    def __init__(self, halls, cluster, kubeconfig):
        super().__init__(halls, cluster, kubeconfig)
        self.cluster, self.nodes, self.registry = cluster, cluster.nodes, cluster.registry
        Service.objects.update(cpus_per_gpu="0.25", memory_gib_per_gpu="0.25")
        listed = self.pool.nodes.filter(missing=False, unschedulable="")
        self.until(lambda: listed.count() == len(self.nodes), "the nodes to be listed")

    def seconds_run(self, order):
        """By the kubelets: over its runs, from when each replica had a container to the end of the last."""
        total = 0
        for run in order.placements.all():
            replicas = [self._times(run, replica) for replica in range(order.replicas)]
            start = max(min(start for start, _ in times) for times in replicas)
            total += (max(end for times in replicas for _, end in times) - start).total_seconds()
        return total

    def _times(self, run, replica):
        labels = {names.PLACEMENT: str(run.pk), names.REPLICA: str(replica)}
        wait_until(lambda: all(self.cluster.container_times(labels)), "the containers to end")
        return self.cluster.container_times(labels)

    def address(self, order):
        """Of its Service."""
        path = f"/api/v1/namespaces/{self.namespace}/services/order-{order.pk}"
        return self.plane.get(path)["spec"]["clusterIP"]


def check(rig):
    printed = io.StringIO()
    try:
        call_command("kubernetes_check", rig.pool.slug, stdout=printed)
    except CommandError:
        return False, printed.getvalue()
    return True, printed.getvalue()


def path_of(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def nodes_of(order):
    return [assignment["node"] for assignment in order.placement.assignments]


def told(order):
    """All that its history says to the customer."""
    return " ".join(sentence(event.reason) for event in order.events.all() if event.reason)


def charged_seconds(order, meter="gpu"):
    lines = LedgerLine.objects.filter(order_id=order.pk, item__meter=meter)
    return sum(line.end_s - line.start_s for line in lines)


def plain_pod(name, *gpus, **spec):
    """As someone with kubectl would write it: one container for each number of GPUs."""
    containers = [
        {
            "name": f"c{number}",
            "image": "busybox",
            "resources": {"limits": {"cpu": "1", "memory": "1Gi", "nvidia.com/gpu": str(count)}},
        }
        for number, count in enumerate(gpus)
    ]
    return {"metadata": {"name": name}, "spec": {"containers": containers, **spec}}
