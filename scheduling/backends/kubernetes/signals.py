"""Sends a job the signal that it asked for. Kubernetes has no call for that, so a helper in the pod does it.

The helper reads a count from a label of its pod, and signals the order's command each time that it changes.
"""

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json, path_of
from scheduling.backends.kubernetes.helpers import CUE, busybox
from scheduling.backends.kubernetes.runs import Run

# The runtime starts the command, and later each `exec`, with no parent in the pod. Helpers have the cue mounted.
SIGNAL_ON_CUE = f"""
trap 'exit 0' TERM
command_of_order() {{{{
  for process in $(ls /proc | grep '^[0-9]' | sort -n); do
    if [ $process != 1 ] && grep -qs '^PPid:.0$' /proc/$process/status && ! grep -qs {CUE} /proc/$process/mountinfo
    then echo $process; return; fi
  done
}}}}
sent=
while :; do
  read count < {CUE}/count
  if [ "$count" != "$sent" ]; then kill -{{signal}} $(command_of_order); sent=$count; fi
  sleep 1 & wait $!
done
"""


def add_signaller(run: Run, pod: Json) -> None:
    spec, text = pod["spec"], SIGNAL_ON_CUE.format(signal=run.order.signal)
    label = {"path": "count", "fieldRef": {"fieldPath": f"metadata.labels['{names.SIGNALS}']"}}
    spec["volumes"].append({"name": "signals", "downwardAPI": {"items": [label]}})
    spec["shareProcessNamespace"] = True
    mounts = [{"name": "signals", "mountPath": CUE}]
    spec["containers"].append(busybox(run.snapshot.options.helper_image, names.SIGNALLER, text, mounts))


def signals_cue(run: Run) -> None:
    count = str(run.placement.signals)
    for pod in run.pods if run.placement.signals else ():
        if pod.labels.get(names.SIGNALS) != count and not pod.deleting:
            change = {"metadata": {"labels": {names.SIGNALS: count}}}
            run.snapshot.api.patch(path_of("Pod", run.namespace, pod.name), change)
