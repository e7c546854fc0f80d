"""Checks what a cluster lacks for Berth. It only reads."""

import re
from collections.abc import Collection
from typing import Literal

from catalogue.products import known_models
from scheduling.backends.kubernetes.api import KINDS, RANCHER_ADVICE, Api, is_rancher_proxy, path_of
from scheduling.backends.kubernetes.dra.checking import dra_notes, has_api
from scheduling.backends.kubernetes.dra.views import view_slice
from scheduling.backends.kubernetes.inventory import why_unschedulable
from scheduling.backends.kubernetes.options import Options
from scheduling.backends.kubernetes.rbac import CORE, missing_rights
from scheduling.backends.kubernetes.snapshot import Nodes
from scheduling.backends.kubernetes.storage import MANY_NODES, access_mode, class_of, is_block
from scheduling.backends.kubernetes.views import view_node

Finding = tuple[Literal["ok", "note", "missing"], str]

# The first with admission policies and scheduling gates as stable features.
OLDEST_VERSION = (1, 30)
ADD_ONS = {"kueue": "LocalQueue", "volcano": "PodGroup", "vms": "VirtualMachineInstance"}


def check_cluster(api: Api, options: Options, mounts: Collection[str] = ()) -> list[Finding]:
    version = api.get("/version")["gitVersion"]
    is_recent = tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_VERSION
    findings: list[Finding] = [
        ("ok" if is_recent else "missing", f"Kubernetes {version} (1.30 is the oldest)")
    ]
    needed = {CORE, options.queueing, "ingress" if options.ingress_domain else CORE}
    has_dra = has_api(api, "ResourceSlice")
    wanted = needed | {"workspaces", "vms", "dra" if has_dra else CORE}
    lacking = {
        words: right
        for right, words in missing_rights(api, options.prefix, mounts)
        if right.feature in wanted
    }
    for words, right in lacking.items():
        if right.otherwise:
            findings.append(("note", f"right: {words}. Without it, {right.otherwise}."))
        elif right.feature in needed:
            findings.append(("missing", f"right: {words}"))
        else:
            findings.append(("note", f"for {right.feature}: {words}"))
    if not lacking:
        findings.append(("ok", "The credentials have every right that Berth needs"))
    for feature, kind in ADD_ONS.items():
        if feature in wanted and api.find(f"/apis/{KINDS[kind][0]}") is None:
            findings.append(
                ("missing" if feature in needed else "note", f"for {feature}: the API {KINDS[kind][0]}")
            )
    if options.ingress_domain:
        findings.append(("note", "`ingress_domain` serves nothing: orders' URLs are on BERTH_GATEWAY_DOMAIN"))
    if is_rancher_proxy(options.public_server or str(api.configuration.host)):
        findings.append(("note", f"for workspaces: {RANCHER_ADVICE}"))
    if "list storageclasses" not in lacking:
        findings.append(_check_storage(api, options))
    if "list nodes" not in lacking:
        findings += _check_nodes(api, options, lacking if has_dra else ["list resourceslices"])
    return findings


def _check_storage(api: Api, options: Options) -> Finding:
    classes = api.items(path_of("StorageClass"))
    chosen, mode = class_of(options, classes), access_mode(options, classes)
    if chosen is None:
        there_are = f"There are {', '.join(each['metadata']['name'] for each in classes) or 'none'}."
        if options.storage_class:
            return "missing", f"The cluster has no storage class {options.storage_class}. {there_are}"
        return (
            "note",
            f"for volumes and notebooks' homes: a default storage class, or `storage_class`. {there_are}",
        )
    name = chosen["metadata"]["name"]
    if is_block(chosen) and mode == MANY_NODES:
        return (
            "missing",
            f"The class {name} is block storage, which refuses {mode}. Unset `storage_access_mode`.",
        )
    return "ok", f"Volumes are of the class {name}, as {mode}"


def _check_nodes(api: Api, options: Options, lacking: Collection[str]) -> list[Finding]:
    slices = (
        None
        if "list resourceslices" in lacking
        else list(map(view_slice, api.items(path_of("ResourceSlice"))))
    )
    views, sees_claims = (
        list(map(view_node, api.items(path_of("Node")))),
        "list resourceclaims" not in lacking,
    )
    read = Nodes(views, options, known_models(), slices=slices, sees_claims=sees_claims)
    nodes = list(read.selected.values())
    count = sum(len(node.gpus.cards) for node in nodes)
    findings: list[Finding] = [("ok" if count else "note", f"{len(nodes):,} nodes with {count:,} GPUs")]
    if read.with_dra:
        findings.append(("ok", f"{len(read.with_dra):,} of them publish their GPUs through DRA"))
    findings += [("note", note) for note in dra_notes(api, options, read)]
    for node in nodes:
        if why := why_unschedulable(node, options.tolerated):
            findings.append(("note", f"{node.name} takes no work. {why}"))
    return findings
