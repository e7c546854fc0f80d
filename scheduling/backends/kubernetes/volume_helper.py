"""A small pod that mounts a volume while files are copied to or from it, and ends once it has been idle."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from common.errors import Refusal
from scheduling.backends.interface import UnreachableError
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json, RefusedError, manifest, path_of
from scheduling.backends.kubernetes.cluster import connect
from scheduling.backends.kubernetes.helpers import busybox
from scheduling.backends.kubernetes.options import Options
from scheduling.backends.kubernetes.pods import USERS_GID
from scheduling.backends.kubernetes.tunnels import NOT_RUNNING, PodReplica
from scheduling.backends.kubernetes.views import PodView, view_pod
from scheduling.backends.reach import Command, not_available, unreachable
from scheduling.models import Placement
from scheduling.orders.files import VOLUME_FOLDER

START_TIMEOUT_S = 180
IDLE_S = 20  # short, since a volume for one node at a time may be wanted on another
# Each command leaves a mark as it begins, so that a quick one counts too.
AWAIT_IDLE = f"""
trap 'exit 0' TERM
idle=0
while [ $idle -lt {IDLE_S} ]; do
  sleep 1; idle=$((idle + 1))
  if rm /dev/shm/used 2>/dev/null || pidof tar chmod >/dev/null; then idle=0; fi
done
"""
MARKED = ["sh", "-c", ': > /dev/shm/used; exec "$@"', "sh"]


@dataclass(frozen=True, repr=False)
class VolumeHelper(PodReplica):
    pod: Json

    async def run(self, command: Sequence[str], *, stdin: bool = False, **_: Any) -> Command:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not await self._is_kept(pod := await asyncio.to_thread(self._ensure)):
            if time.monotonic() > deadline:
                why = f" ({pod.reason})" if pod and pod.reason else ""
                raise unreachable(f"The helper that mounts the volume has not started{why}. Try again.")
            await asyncio.sleep(0.3)
        return await super().run([*MARKED, *command], stdin=stdin)

    async def _is_kept(self, pod: PodView | None) -> bool:
        """Leaves a mark, which keeps it. A pod still reads as running for a moment after it has ended."""
        if pod is None or pod.phase != "Running":
            return False
        try:
            async with await super().run([*MARKED, "true"]) as marking:
                while await marking.read():
                    pass
        except Refusal as refusal:
            if refusal.message != NOT_RUNNING:
                raise
            return False
        return marking.exit_code == 0

    def _ensure(self) -> PodView | None:
        try:
            cluster = connect(self.kubeconfig)
            found = cluster.api.items(
                path_of("Pod", self.namespace), fieldSelector=f"metadata.name={self.name}"
            )
            if not found:
                cluster.create(self.pod)
            elif (pod := view_pod(found[0])).ended:
                cluster.api.delete(self._path)
            elif not pod.deleting:
                return pod
        except RefusedError as error:
            raise not_available(f"The cluster refused the helper that mounts the volume: {error}") from None
        except UnreachableError:
            raise unreachable("The volume's pool does not answer. Try again in a moment.") from None
        return None


def volume_helper(placement: Placement, options: Options, namespace: str) -> VolumeHelper:
    volume, name = placement.order, names.pod_name(placement.order_id, placement.pk, 0)
    mounts = [{"name": "volume", "mountPath": VOLUME_FOLDER}]
    spec = {
        "containers": [busybox(options.helper_image, names.CONTAINER, AWAIT_IDLE, mounts)],
        "restartPolicy": "Never",
        "serviceAccountName": names.WORK_ACCOUNT,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "nodeSelector": options.node_selector,
        "tolerations": [{"key": key, "operator": "Exists"} for key in options.tolerated],
        "securityContext": {"fsGroup": USERS_GID, "fsGroupChangePolicy": "OnRootMismatch"},
        "volumes": [
            {"name": "volume", "persistentVolumeClaim": {"claimName": names.volume_claim(volume.pk)}}
        ],
    }
    users = Placement.objects.live().filter(order__attachments__resource=volume, abandoned=False)
    if volume.single_node and (user := users.first()):
        node = {"key": "metadata.name", "operator": "In", "values": [user.assignments[0]["node"]]}
        required = {"nodeSelectorTerms": [{"matchFields": [node]}]}
        spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    ids = {names.POOL: placement.pool_id, names.PLACEMENT: placement.pk, names.ORDER: volume.pk}
    pod = manifest("Pod", name, namespace, {label: str(value) for label, value in ids.items()}, spec=spec)
    return VolumeHelper(placement.pool.kubeconfig, namespace, name, False, pod)
