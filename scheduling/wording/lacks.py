"""The sentences that say what a pool lacks for an order."""

# By what is lacking: the sentence about all pools, and the one about a pool that was passed over.
LACKS = {
    "pool": (
        "No pool has a price for it and can also reach its volumes, mounts and network.",
        "This pool has no price for it, or cannot reach its volumes, mounts or network.",
    ),
    "price": ("No pool that it may use has a price for it.", "This pool has no price for what it asks for."),
    "site": (
        "No pool that it may use has what it asks for at that location.",
        "This pool is at another location, or does not have what it asks for.",
    ),
    "named_site": ("{site} has no pool that it may use.", "This pool is not at {site}."),
    "attachments": (
        "The pool that holds its volumes or network is no longer open to it.",
        "Its volumes or network are in another pool.",
    ),
    "mounts": (
        "No pool that could otherwise take it has these mounts: {mounts}.",
        "This pool does not have all of these mounts: {mounts}.",
    ),
    "model": ("No pool that it may use has {gpus}.", "This pool has no {gpus}."),
    "model_at_site": ("No pool that it may use at {site} has {gpus}.", "This pool has no {gpus}."),
    "model_with_mounts": (
        "No pool that it may use has both {gpus} and these mounts: {mounts}.",
        "This pool has no {gpus} with a price.",
    ),
    "model_with_attachments": (
        "Its pool has no {gpus}.",
        "This pool has no {gpus} with a price.",
    ),
    "nodes": ("No pool that it may use has any nodes.", "This pool has no nodes."),
    "workload": (
        "No pool that could otherwise take it accepts {workload}.",
        "This pool does not accept {workload}.",
    ),
    "backend": (
        "No pool that could otherwise take it can run {service}.",
        "This pool cannot run {service}.",
    ),
    "tags": (
        "No pool that could otherwise take it has all the compliance tags that it needs: {tags}.",
        "This pool does not have all the compliance tags that it needs: {tags}.",
    ),
    "required_tag": (
        "The pools that have what it asks for are kept for work with a compliance tag that it does not have.",
        "This pool is kept for work with a compliance tag that it does not have.",
    ),
    "burst": (
        "No owned pool that it may use has what it asks for, and it has not opted in to rented capacity.",
        "This pool is rented, and the order has not opted in to rented capacity.",
    ),
    "mig": (
        "No pool that could otherwise take it offers {profile} slices.",
        "This pool does not offer {profile} slices.",
    ),
    "shares": (
        "No pool that could otherwise take it offers that share of a card.",
        "This pool does not offer that share of a card.",
    ),
    "topology": (
        "No pool that could otherwise take it has enough GPUs linked as it requires.",
        "This pool does not have enough GPUs linked as it requires.",
    ),
    "whole_node": (
        "It needs a node to itself, and no node that could otherwise take it has exactly that many GPUs.",
        "It needs a node to itself, and none in this pool has exactly that many GPUs.",
    ),
    "volume_nodes": (
        "No node that can mount its volumes is large enough for it.",
        "No node of this pool that can mount its volumes is large enough for it.",
    ),
    "host_mounts": (
        "There are too few hosts that could take it and whose settings allow its mounts.",
        "Too few of this pool's hosts have settings that allow its mounts.",
    ),
    "host_storage": (
        "No host that could take it has room for its storage. Deleted volumes keep theirs until they are purged.",
        "No host in this pool has room for its storage.",
    ),
    "agent": (
        "There are too few hosts that could take it and whose agent is new enough for it.",
        "Too few of this pool's hosts have an agent that is new enough for it.",
    ),
    "gang_network": (
        "Too few of the hosts that could take it have the same settings for a gang's network.",
        "Too few of this pool's hosts have the same settings for a gang's network.",
    ),
    "cuda_version": (
        "Too few of the nodes that could take it have an NVIDIA driver that supports {cuda}.",
        "Too few of this pool's nodes have an NVIDIA driver that supports {cuda}.",
    ),
    "architecture": (
        "It is for {architecture} CPUs, and too few of the nodes that could take it have those."
        " If its image is built for another architecture, or for several, name that or `any`.",
        "It is for {architecture} CPUs, and too few of this pool's nodes have those.",
    ),
    "device_plugin": (
        "A workspace's pods get GPUs from a device plugin, and too few of the nodes that could take it have one.",
        "A workspace's pods get GPUs from a device plugin, and too few of this pool's nodes have one.",
    ),
    "all_cards": (
        "A workspace needs all the GPUs of its node here, and no node has exactly that many GPUs.",
        "A workspace needs all the GPUs of its node in this pool, and no node has exactly that many GPUs.",
    ),
    "gpus_for_vms": (
        "Too few of the GPUs that could take it are set up for virtual machines.",
        "Too few of this pool's GPUs are set up for virtual machines.",
    ),
    "gpus_for_containers": (
        "Too few of the GPUs that could take it are set up for containers.",
        "Too few of this pool's GPUs are set up for containers.",
    ),
}
# For a reason that `orders/causes.py` has not given names.
UNNAMED = {
    "gpus": "GPUs of the model that it asks for",
    "workload": "its class of work",
    "service": "this kind of service",
    "tags": "those of its organisation, project and service",
    "profile": "such MIG",
    "cuda": "its CUDA version",
    "architecture": "one kind of",
}
