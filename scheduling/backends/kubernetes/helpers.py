"""The containers that Berth adds to a pod for its files. They need only busybox, and no network.

`tools` shares busybox with `stage`, which is the order's own image, so that files belong to that image's user.
`stage` holds the pod until its files are in. `keeper` outlasts the command, until its results are saved.
Both read their cue from a label of the pod.
"""

from collections.abc import Sequence

from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.api import Json
from scheduling.backends.kubernetes.resources import hiding_variables
from scheduling.backends.kubernetes.runs import Run
from scheduling.models import GRACE_S
from scheduling.orders.files import OWN_FOLDER, own_folders, working_folder

WAIT, GO, STOP = "wait", "go", "stop"
BIN, CUE = f"{OWN_FOLDER}/bin", f"{OWN_FOLDER}/cue"
# The usual busybox image is linked dynamically, so its loader and libraries come along.
SHARE_BUSYBOX = f"""
set -e
cp -L "$(which busybox)" {BIN}/busybox
loader=$(awk '$6 ~ "/ld-" {{ print $6; exit }}' /proc/$$/maps)
if [ "$loader" ]; then cp -L "${{loader%/*}}"/*.so* {BIN}/; loader="{BIN}/${{loader##*/}} "; fi
for name in sh tar mkdir sleep; do echo "#!$loader{BIN}/busybox" > {BIN}/$name; done
chmod 755 {BIN}/*
"""
AWAIT_FILES = f"""
trap 'exit 1' TERM
until read cue < {CUE}/cue; [ "$cue" = {GO} ]; do sleep 0.2; done
"""
# Deleting the pod would take its files, so the keeper stops the command: the process that the runtime started.
KEEP = f"""
trap 'exit 0' TERM
pause() {{ sleep $1 & wait $!; }}
signal() {{
  for process in /proc/[0-9]*; do
    if [ $process != /proc/1 ] && grep -qs '^PPid:.0$' $process/status && ! grep -qs {CUE} $process/mountinfo
    then kill -$1 ${{process##*/}}; fi
  done
}}
until read cue < {CUE}/cue; [ "$cue" = {STOP} ]; do pause 1; done
signal TERM
deadline=$(($(date +%s) + {GRACE_S}))
while :; do pause 1; [ $(date +%s) -lt $deadline ] || signal KILL; done
"""
# The engine counts only the order's own container, so the scheduler must not refuse a pod for a helper.
SMALL = {"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "1", "memory": "256Mi"}}


def script(text: str) -> list[str]:
    """Kubernetes would expand $(NAME) and halve $$."""
    return ["-c", text.replace("$", "$$")]


def busybox(image: str, name: str, text: str, mounts: Sequence[Json], resources: Json = SMALL) -> Json:
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", *script(text)],
        "env": [{"name": name, "value": value} for name, value in hiding_variables().items()],
        "securityContext": {"runAsUser": 0},
        "resources": resources,
        "volumeMounts": list(mounts),
    }


def add_helpers(run: Run, pod: Json) -> None:
    spec, image = pod["spec"], run.snapshot.options.helper_image
    main = spec["containers"][0]
    others = [each["mountPath"] for each in main["volumeMounts"]]
    folders = [
        {"name": f"files-{number}", "mountPath": path}
        for number, path in enumerate(own_folders(run.order, others))
    ]
    tools, cue = {"name": "tools", "mountPath": BIN}, {"name": "cue", "mountPath": CUE}
    label = {"path": "cue", "fieldRef": {"fieldPath": f"metadata.labels['{names.FILES}']"}}
    spec["volumes"] += [{"name": each["name"], "emptyDir": {}} for each in (*folders, tools)]
    spec["volumes"].append({"name": "cue", "downwardAPI": {"items": [label]}})
    pod["metadata"]["labels"][names.FILES] = WAIT
    main["volumeMounts"] += folders
    if folder := working_folder(run.order):
        main["workingDir"] = folder
    # These two run before the order's container, so they can have what it has.
    limits = main["resources"]["limits"]
    same = {"limits": {name: limits[name] for name in ("cpu", "memory") if name in limits}}
    variables = {"PATH": BIN, "LD_LIBRARY_PATH": BIN, "LD_PRELOAD": ""}
    stage = {
        "name": names.STAGE,
        "image": main["image"],
        "imagePullPolicy": main["imagePullPolicy"],
        "command": [f"{BIN}/sh", *script(AWAIT_FILES)],
        "workingDir": "/",
        "env": [{"name": name, "value": value} for name, value in (hiding_variables() | variables).items()],
        "resources": same,
        "volumeMounts": [*folders, tools, cue],
    }
    spec["initContainers"] = [busybox(image, names.TOOLS, SHARE_BUSYBOX, [tools], same), stage]
    if run.order.outputs:
        spec["shareProcessNamespace"] = True
        spec["containers"].append(busybox(image, names.KEEPER, KEEP, [*main["volumeMounts"], cue]))
