"""Turns an order back into its request body, and that body into a curl command."""

import json
import shlex
from dataclasses import fields
from decimal import Decimal
from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from catalogue.models import Kind
from common.units import WHOLE, to_mib, to_thousandths
from portal.orders.api.input import order_request, request_body
from portal.orders.api.output import order_documents
from scheduling.models import Order
from scheduling.orders.gpu_vendor import is_implied
from scheduling.orders.kinds import KINDS, WHEN
from scheduling.orders.request import OrderRequest


def body_of(order: Order) -> dict[str, Any]:
    """Without the sizes that were defaults, so that they follow when the GPUs are changed."""
    document, service = order_documents([order])[0], order.service
    taken = {field.name for field in fields(OrderRequest)} & set(KINDS[order.kind].fields) - set(WHEN)
    cards = Decimal(order.gpus or WHOLE) / WHOLE
    implied = {
        "gpus": bool(order.mig_profile or order.size),
        "cpus": bool(order.size) or order.cpus == to_thousandths(service.cpus_per_gpu * cards),
        "memory_gib": bool(order.size) or order.memory_mib == to_mib(service.memory_gib_per_gpu * cards),
        "min_gpu_memory_gib": not order.min_gpu_memory_mib,
        "gpu_vendor": is_implied(order),
        "storage_gib": not order.storage_gib and order.kind != Kind.NOTEBOOK,
    }
    body = {name: document[name] for name in taken if document[name] != "" and not implied.get(name)}
    # A notebook hands its home on once it has ended.
    usable = [
        use for use in order.attachments.all() if not (order.is_live and use.resource.parent_id == order.pk)
    ]
    body["volumes"] = {use.mount_path: use.resource_id for use in usable if use.mount_path}
    body["network"] = next((use.resource_id for use in usable if not use.mount_path), None)
    return request_body(order_request(body))


def curl_command(request: HttpRequest, body: dict[str, Any]) -> str:
    url = request.build_absolute_uri(reverse("api-sweeps" if "variants" in body else "api-order-list"))
    return (
        f"curl {shlex.quote(url)} \\\n"
        '  -H "Authorization: Bearer $BERTH_TOKEN" \\\n'
        "  -H 'Content-Type: application/json' \\\n"
        f"  -d {shlex.quote(json.dumps(body, indent=2))}"
    )
