"""The GPU vendor that an order is for. It is settled once, and the order is offered no other's cards."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q

from catalogue.models import GpuModel, Service
from catalogue.vendors import ANY_VENDOR, USUAL_VENDOR, vendor_name, vendors
from common.errors import Refusal, invalid
from scheduling.inventory.queries import gpu_models
from scheduling.models import Node, Order, Policy, Pool
from scheduling.models.supply import NodeGroup


class Statement(NamedTuple):
    """Something about an order that says which vendor it is for."""

    vendor: str
    field: str
    words: str


def vendor_of_image(image: str) -> str:
    """By its name, as in rocm/pytorch. Empty if that mentions no vendor, or several."""
    found = [
        slug
        for slug, vendor in vendors().items()
        if vendor.images and re.search(vendor.images, image.lower())
    ]
    return found[0] if len(found) == 1 else ""


def vendor_of_program(service: Service, image: str = "", asked: str = "") -> str:
    """Before a model is chosen. Empty if any vendor's may be named."""
    return service.gpu_vendor or asked or vendor_of_image(image or service.image)


def gpu_vendor_for(order: Order, asked: str) -> str:
    if asked and asked not in (choices := [*vendors(), ANY_VENDOR]):
        raise invalid("gpu_vendor", f"Choose one of {', '.join(choices)}.")
    if not order.gpus:
        return ""
    if asked == ANY_VENDOR and not (order.service.gpu_vendor or order.cuda_version):
        return ANY_VENDOR
    statements = list(_statements(order, asked))
    if not statements:
        return default_vendor(order)
    first = statements[0]
    if other := next((each for each in statements if each.vendor != first.vendor), None):
        way_out = {
            "image": f" Choose another image, or give gpu_vendor if this one runs on {vendor_name(other.vendor)}'s.",
            "gpu_models": " List one vendor's, or give gpu_vendor as `any` if the image runs on both.",
        }
        clash = f"{first.words}, and {other.words[0].lower()}{other.words[1:]}."
        raise invalid(other.field, clash + way_out.get(first.field, ""))
    return first.vendor


def is_implied(order: Order) -> bool:
    """Whether the same order would get its vendor again without naming it."""
    try:
        return gpu_vendor_for(order, "") == order.gpu_vendor
    except Refusal:
        return False


def require_same_vendor(order: Order, earlier_image: str) -> None:
    """For a new image of work that keeps its cards. One that was already taken despite its name still is."""
    wanted = vendor_of_image(order.image)
    if order.gpu_vendor in vendors() and wanted not in ("", order.gpu_vendor, vendor_of_image(earlier_image)):
        own = vendor_name(order.gpu_vendor)
        raise invalid("image", f"This image is for {vendor_name(wanted)} GPUs, and {order} is for {own}'s.")


def require_sweeps_vendor(variant: Order, asked: str) -> None:
    """A sweep is admitted and quoted as one, so a variant's own image cannot choose other cards."""
    wanted = vendor_of_program(variant.service, variant.image, asked)
    if variant.gpu_vendor and wanted not in ("", ANY_VENDOR, variant.gpu_vendor):
        message = (
            f"This image is for {vendor_name(wanted)} GPUs, and the sweep is for {vendor_name(variant.gpu_vendor)}'s."
            " Give gpu_vendor, or order a sweep for each vendor."
        )
        raise invalid("image", message)


def _statements(order: Order, asked: str) -> Iterator[Statement]:
    service = order.service
    if vendor := service.gpu_vendor:
        yield Statement(vendor, "service", f"The service {service.name} is for {vendor_name(vendor)} GPUs")
    if asked and asked != ANY_VENDOR:
        yield Statement(asked, "gpu_vendor", f"It asks for {vendor_name(asked)} GPUs")
    elif not (asked or service.gpu_vendor) and (vendor := vendor_of_image(order.image)):
        yield Statement(vendor, "image", f"The image {order.image[:100]} is for {vendor_name(vendor)} GPUs")
    if order.cuda_version:
        vendor = next(slug for slug, each in vendors().items() if each.has_cuda)
        yield Statement(vendor, "cuda_version", f"A CUDA version is for {vendor_name(vendor)} GPUs")
    field = "reservation" if order.reservation_id else "gpu_model" if order.gpu_model else "gpu_models"
    for model in [order.gpu_model] if order.gpu_model else GpuModel.objects.filter(name__in=order.gpu_models):
        yield Statement(model.vendor, field, f"The model {model} is {model.vendor_name}'s")


def default_vendor(order: Order) -> str:
    """Where it is to run does not decide: an image does not change with the location."""
    models = gpu_models()
    if len({model.vendor for model in models}) > 1:
        models = list(order.service.gpu_models.all()) or models
        models = [model for model in models if order.mig_profile in model.profiles] or models
        default = Policy.current().default_gpu_vendor
        if any(model.vendor == default for model in models):
            return default
        models = _installed(models, order) or models
    found = {model.vendor for model in models}
    return next((slug for slug in vendors() if slug in found), USUAL_VENDOR)


def _installed(models: list[GpuModel], order: Order) -> list[GpuModel]:
    """Nodes that are missing or retired count: their loss must not send work to another vendor's cards."""
    pools = Pool.objects.filter(Q(dedicated_to=None) | Q(dedicated_to=order.project.organisation_id))
    if any(pool.can.cluster and pool.synced_at is None for pool in pools.in_use().defer("kubeconfig")):
        return models
    there = {"pool__in": pools, "gpu_model": OuterRef("pk")}
    installed = Exists(Node.objects.filter(**there)) | Exists(NodeGroup.objects.filter(**there))
    return list(GpuModel.objects.filter(installed, pk__in=[model.pk for model in models]))
