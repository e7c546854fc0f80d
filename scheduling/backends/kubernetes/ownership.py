"""Which of a cluster's work a pool can prove to be its own, and how the cluster differs from its rows."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from catalogue.models import Kind
from scheduling.backends.interface import Holdings, UnknownWork
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Api, RefusedError, path_of
from scheduling.backends.kubernetes.work_queue import Owner, entries_of, owner_of
from scheduling.models import Order, Placement, Pool


def own_among(pool: Pool, prefix: str, owners: Collection[Owner]) -> set[Owner]:
    """Those that one of the pool's placements, live or not, accounts for. Labels alone prove nothing."""
    placements = [int(number) for _, number in owners if number.isdecimal() and len(number) < 19]
    workspaces = [names.namespace_owner(namespace) for namespace, number in owners if not number]
    runs = Placement.objects.filter(pk__in=placements) | Placement.objects.filter(order__in=workspaces)
    rows = runs.filter(pool=pool).values_list("pk", "order", "order__project", "order__kind")
    return {owner_of(prefix, *row) for row in rows}.intersection(owners)


def cluster_holdings(api: Api, pool: Pool, prefix: str, *, is_anothers: bool) -> Holdings:
    """It only reads."""
    namespaces = {
        each["metadata"]["name"]: each["metadata"]["labels"].get(names.POOL)
        for each in api.items(path_of("Namespace"), labelSelector=f"{names.INSTANCE}={prefix}")
        if names.is_own_namespace(prefix, each["metadata"]["name"])
    }
    found: dict[Owner, UnknownWork] = {
        (name, ""): UnknownWork(f"Workspace {name}", f"kubectl delete namespace {name}")
        for name, its_pool in namespaces.items()
        if its_pool == str(pool.pk)
    }
    for pod in api.items(path_of("Pod"), labelSelector=f"{names.POOL}={pool.pk},{names.PLACEMENT}"):
        namespace, labels = pod["metadata"]["namespace"], pod["metadata"]["labels"]
        if namespace in namespaces and not namespaces[namespace]:
            selector = f"{names.PLACEMENT}={labels[names.PLACEMENT]}"
            kinds = "vmi,pods" if pod["metadata"]["name"].startswith("virt-launcher-") else "pods"
            claims = {claim["name"] for claim in pod["spec"].get("resourceClaims", ())}
            kinds += ",resourceclaims" * bool(claims) + ",computedomains" * (names.CHANNEL in claims)
            found[namespace, labels[names.PLACEMENT]] = UnknownWork(
                f"Order {labels.get(names.ORDER, '?')} in {namespace}",
                f"kubectl delete -n {namespace} {kinds},services,secrets -l {selector}",
            )
    own = own_among(pool, prefix, found)
    unknown = [work for owner, work in sorted(found.items()) if owner not in own]
    unknown += _unknown_volumes(api, pool, [name for name, its_pool in namespaces.items() if not its_pool])
    gone = [
        entry.placement
        for entry in entries_of(pool, prefix)
        if entry.started and entry.kind != Kind.NETWORK
        if not (
            entry.owner[0] in namespaces and _has_claim(api, entry.owner[0], entry.placement)
            if entry.kind == Kind.VOLUME
            else entry.owner in found
        )
    ]
    return Holdings(is_anothers=is_anothers, gone=gone, unknown=unknown)


def _has_claim(api: Api, namespace: str, placement: int) -> bool:
    name = names.volume_claim(Placement.objects.values_list("order", flat=True).get(pk=placement))
    return api.find(path_of("PersistentVolumeClaim", namespace, name)) is not None


def _unknown_volumes(api: Api, pool: Pool, namespaces: list[str]) -> Iterator[UnknownWork]:
    for namespace in sorted(namespaces):
        volumes = Order.objects.filter(kind=Kind.VOLUME, project=names.namespace_owner(namespace))
        known = {names.volume_claim(order) for order in volumes.values_list("pk", flat=True)}
        with suppress(RefusedError):  # The right to list them is optional.
            path = path_of("PersistentVolumeClaim", namespace)
            for claim in api.items(path, labelSelector=f"{names.POOL}={pool.pk}"):
                if (name := claim["metadata"]["name"]).startswith("volume-") and name not in known:
                    removal = f"kubectl delete -n {namespace} pvc {name}"
                    yield UnknownWork(f"The data of {name} in {namespace}", removal)
