"""REST routes that place, read and act on orders and sweeps."""

from typing import Any

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.cache import add_never_cache_headers
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from accounts.tokens import digest_of
from portal.orders.api.input import OrderChangeInput, OrderInput, SweepInput, order_request
from portal.orders.api.output import (
    ConnectionSerializer,
    EventSerializer,
    ExplanationSerializer,
    OrderSerializer,
    RevisionSerializer,
    WordedReasonSerializer,
    for_listing,
    order_documents,
    orders_answer,
)
from portal.orders.filters import OrderFilter
from portal.web.api.access import bearer_secret, caller
from portal.web.api.base import Scoped
from portal.web.api.fields import StrictSerializer, reused, validated
from portal.web.api.idempotency import KEY
from portal.web.api.paging import OnePage
from portal.web.api.previews import PreviewOutput
from portal.web.origins import NO_DOMAIN, origin_for
from portal.web.tickets import entry_link
from scheduling.backends.access import order_kubeconfig
from scheduling.logs.reading import log_tail
from scheduling.models import Order
from scheduling.orders import actions, steering
from scheduling.orders.explaining import order_explanation
from scheduling.orders.restoring import volume_purge, volume_restore
from scheduling.orders.subdomains import endpoints_of, subdomain_to_open
from scheduling.orders.submitting import order_submit, sweep_submit
from scheduling.orders.time_limits import longest_limit, public_code
from scheduling.orders.updates import order_rollback
from scheduling.wording import sentence

NO_STORE = {"Cache-Control": "no-store"}


class LogQuery(serializers.Serializer[Any]):
    replica = serializers.IntegerField(default=0)
    lines = serializers.IntegerField(default=1000, help_text="How many of the last lines.")
    attempt = serializers.IntegerField(required=False, min_value=1, help_text="By default, the latest.")


class RollbackInput(StrictSerializer):
    revision = serializers.IntegerField(required=False, min_value=1, help_text="By default, the one before.")


class OrderRejectionInput(StrictSerializer):
    note = serializers.CharField(required=False, allow_blank=True, max_length=500)


class FrontInput(StrictSerializer):
    reason = serializers.CharField(
        max_length=steering.MAX_REASON_LENGTH,
        help_text="It is audited, and the order's explanation shows it.",
    )


class ExtensionSerializer(serializers.Serializer[Any]):
    most_time_limit_s = serializers.IntegerField()
    reason = WordedReasonSerializer(allow_null=True, help_text="Why no longer.")


class OpenInput(StrictSerializer):
    port = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=65535,
        help_text="By default, its first. It need not be listed.",
    )


class LinkSerializer(serializers.Serializer[Any]):
    url = serializers.CharField(help_text="It works once, for a minute.")


class SweepSerializer(serializers.Serializer[Any]):
    sweep = serializers.UUIDField()
    results = OrderSerializer(many=True)


def _answer(order: Order, status: int = 200) -> Response:
    return Response(order_documents(Order.objects.with_details().filter(pk=order.pk))[0], status)


def kubeconfig_file(order: Order, kubeconfig: str) -> HttpResponse:
    disposition = f'attachment; filename="berth-workspace-{order.pk}.kubeconfig"'
    response = HttpResponse(kubeconfig, "application/yaml", headers={"Content-Disposition": disposition})
    add_never_cache_headers(response)
    return response


class Orders(Scoped, GenericViewSet[Order]):
    queryset = Order.objects.with_details()
    serializer_class = OrderSerializer
    filterset_class = OrderFilter
    lookup_value_converter = "int"

    def get_object(self) -> Order:
        return get_object_or_404(self.get_queryset(), pk=self.kwargs["pk"])

    @extend_schema(summary="List orders, newest first")
    def list(self, request: Request) -> HttpResponseBase:
        found = self.filter_queryset(Order.objects.listed_for(caller(request)))
        # Paged by id, so that only the rows that are shown are read in full.
        page = self.paginate_queryset(found.values("pk")) or ()
        orders = for_listing(Order.objects.filter(pk__in=[row["pk"] for row in page]))
        return orders_answer(orders, next=self.paginator.get_next_link())  # type: ignore[union-attr]

    @extend_schema(
        summary="Place an order", request=OrderInput, responses={201: OrderSerializer}, parameters=[KEY]
    )
    def create(self, request: Request) -> Response:
        order = order_submit(
            user=caller(request),
            request=order_request(reused(OrderInput).run_validation(request.data)),
            idempotency_key=request.headers.get(KEY.name, ""),
        )
        response = Response(order_documents([order])[0], 201)
        response["Location"] = request.build_absolute_uri(f"{request.path}{order.pk}/")
        return response

    @extend_schema(summary="Read an order")
    def retrieve(self, request: Request, pk: int) -> Response:
        return Response(order_documents([self.get_object()])[0])

    @extend_schema(
        summary="Change its time limit, priority or replicas, or roll a service to a new revision",
        description="All or nothing. An extension that does not fit is a 409 with `most_time_limit_s`.",
        request=OrderChangeInput,
    )
    def partial_update(self, request: Request, pk: int) -> Response:
        order = self.get_object()
        return _answer(
            steering.order_change(
                actor=caller(request), order=order, **validated(OrderChangeInput, request.data)
            )
        )

    @extend_schema(
        summary="Say what a change would do and cost", request=OrderChangeInput, responses=PreviewOutput
    )
    @action(["post"], detail=True)
    def preview(self, request: Request, pk: int) -> Response:
        order, changes = self.get_object(), validated(OrderChangeInput, request.data)
        return Response(
            PreviewOutput(steering.order_preview(actor=caller(request), order=order, **changes)).data
        )

    @extend_schema(summary="The longest time limit that it can have now", responses=ExtensionSerializer)
    @action(["get"], detail=True)
    def extension(self, request: Request, pk: int) -> Response:
        limit_s, reason = longest_limit(self.get_object())
        worded = reason and {"code": public_code(reason), "message": sentence(reason)}
        return Response({"most_time_limit_s": limit_s, "reason": worded})

    @extend_schema(summary="Keep a waiting order out of the queue", request=None)
    @action(["post"], detail=True)
    def pause(self, request: Request, pk: int) -> Response:
        return _answer(steering.waiting_pause(actor=caller(request), order=self.get_object()))

    @extend_schema(summary="Let a paused order join the queue", request=None)
    @action(["post"], detail=True)
    def release(self, request: Request, pk: int) -> Response:
        return _answer(steering.waiting_release(actor=caller(request), order=self.get_object()))

    @extend_schema(summary="Move a waiting order to the front of its tier; for operators", request=FrontInput)
    @action(["post"], detail=True)
    def front(self, request: Request, pk: int) -> Response:
        order = self.get_object()
        steering.require_operator(caller(request))
        return _answer(
            steering.order_to_front(actor=caller(request), order=order, **validated(FrontInput, request.data))
        )

    @extend_schema(summary="Roll an inference service back", request=RollbackInput)
    @action(["post"], detail=True)
    def rollback(self, request: Request, pk: int) -> Response:
        order = self.get_object()
        return _answer(
            order_rollback(actor=caller(request), order=order, **validated(RollbackInput, request.data))
        )

    @extend_schema(summary="Cancel an order", request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: int) -> Response:
        return _answer(actions.order_cancel(actor=caller(request), order=self.get_object()))

    @extend_schema(
        summary="Stop a notebook, container or virtual machine, and keep its volumes", request=None
    )
    @action(["post"], detail=True)
    def stop(self, request: Request, pk: int) -> Response:
        return _answer(actions.order_pause(actor=caller(request), order=self.get_object()))

    @extend_schema(summary="Queue a stopped order again", request=None)
    @action(["post"], detail=True)
    def resume(self, request: Request, pk: int) -> Response:
        return _answer(actions.order_resume(actor=caller(request), order=self.get_object()))

    @extend_schema(summary="Restore a volume that has ended, with its data", request=None)
    @action(["post"], detail=True)
    def restore(self, request: Request, pk: int) -> Response:
        return _answer(volume_restore(actor=caller(request), order=self.get_object()))

    @extend_schema(summary="Remove the data of a volume that has ended, for good", request=None)
    @action(["post"], detail=True)
    def purge(self, request: Request, pk: int) -> Response:
        return _answer(volume_purge(actor=caller(request), order=self.get_object()))

    @extend_schema(summary="Approve an order", request=None)
    @action(["post"], detail=True)
    def approve(self, request: Request, pk: int) -> Response:
        return _answer(actions.order_approve(actor=caller(request), order=self.get_object()))

    @extend_schema(summary="Reject an order", request=OrderRejectionInput)
    @action(["post"], detail=True)
    def reject(self, request: Request, pk: int) -> Response:
        order = self.get_object()
        note = validated(OrderRejectionInput, request.data).get("note", "")
        return _answer(actions.order_reject(actor=caller(request), order=order, note=note))

    @extend_schema(summary="Why it waits, or why it runs where it does", responses=ExplanationSerializer)
    @action(["get"], detail=True)
    def explanation(self, request: Request, pk: int) -> Response:
        return Response(order_explanation(self.get_object(), caller(request)))

    @extend_schema(summary="Its history, oldest first", responses=EventSerializer(many=True), filters=False)
    @action(["get"], detail=True, pagination_class=OnePage)
    def events(self, request: Request, pk: int) -> Response:
        return self.get_paginated_response(EventSerializer(self.get_object().events.all(), many=True).data)

    @extend_schema(
        summary="What a service ran before", responses=RevisionSerializer(many=True), filters=False
    )
    @action(["get"], detail=True, pagination_class=OnePage)
    def revisions(self, request: Request, pk: int) -> Response:
        return self.get_paginated_response(
            RevisionSerializer(self.get_object().revisions.all(), many=True).data
        )

    @extend_schema(
        summary="The last lines of a replica's output",
        parameters=[LogQuery],
        responses={(200, "text/plain"): str},
    )
    @action(["get"], detail=True)
    def logs(self, request: Request, pk: int) -> HttpResponse:
        text = log_tail(order=self.get_object(), **validated(LogQuery, request.query_params))
        return HttpResponse(text, "text/plain; charset=utf-8")

    @extend_schema(summary="How to connect; not for viewers", responses=ConnectionSerializer)
    @action(["get"], detail=True)
    def connection(self, request: Request, pk: int) -> Response:
        order = self.get_object()
        actions.require_right(caller(request), order)
        found = endpoints_of(order)
        urls = [each.subdomain and origin_for(request, each.subdomain) for each in found]
        answer = {
            "endpoints": [
                {"label": each.label, "address": each.address, "port": each.port, "url": url}
                for each, url in zip(found, urls, strict=True)
            ],
            "token": order.access_token or None,
            "note": NO_DOMAIN if any(each.subdomain for each in found) and not any(urls) else None,
        }
        return Response(answer, headers=NO_STORE)

    @extend_schema(
        summary="A link that logs a browser in to one of its ports",
        request=OpenInput,
        responses=LinkSerializer,
    )
    @action(["post"], detail=True)
    def open(self, request: Request, pk: int) -> Response:
        order = self.get_object()
        actions.require_right(caller(request), order)
        subdomain = subdomain_to_open(order, validated(OpenInput, request.data).get("port"))
        token = digest_of(bearer_secret(request) or "")
        return Response({"url": entry_link(request, subdomain, ("token", token))}, headers=NO_STORE)

    @extend_schema(
        summary="A short-lived kubeconfig for a workspace",
        request=None,
        responses={(200, "application/yaml"): str},
    )
    @action(["post"], detail=True)
    def kubeconfig(self, request: Request, pk: int) -> HttpResponse:
        order = self.get_object()
        return kubeconfig_file(order, order_kubeconfig(actor=caller(request), order=order))


class Sweeps(APIView):
    @extend_schema(
        summary="Place a job for each variant, all or none",
        tags=["orders"],
        request=SweepInput,
        responses={201: SweepSerializer},
        parameters=[KEY],
    )
    def post(self, request: Request) -> HttpResponseBase:
        body = validated(SweepInput, request.data)
        variants = body.pop("variants")
        sweep = sweep_submit(
            user=caller(request),
            request=order_request(body),
            variants=variants,
            idempotency_key=request.headers.get(KEY.name, ""),
        )[0].sweep
        orders = for_listing(Order.objects.filter(sweep=sweep)).order_by("pk")
        return orders_answer(orders, 201, sweep=sweep)
