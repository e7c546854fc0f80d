"""REST routes for a project's secrets and order templates."""

import django_filters as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from common.errors import invalid
from portal.orders.api.chains import StepsField
from portal.orders.api.input import OrderInput, VariantInput, as_json, order_request, request_body
from portal.web.api.access import caller
from portal.web.api.base import Scoped, project_at, summaries
from portal.web.api.fields import StrictSerializer, validated
from portal.web.api.filtering import ProjectFilter
from scheduling.chains.templates import chain_template_save
from scheduling.models import OrderTemplate, Secret
from scheduling.orders.secrets import secret_delete, secret_set
from scheduling.orders.templates import template_delete, template_save


class ByProject(filters.FilterSet):
    project = ProjectFilter()


class SecretInput(StrictSerializer):
    project = serializers.CharField(help_text="As organisation/project.")
    name = serializers.CharField()
    type = serializers.ChoiceField(Secret.Type.values, required=False)
    value = serializers.CharField(trim_whitespace=False, help_text="Of a registry credential, the password.")
    server = serializers.CharField(required=False, max_length=200)
    username = serializers.CharField(required=False, max_length=200)


class SecretSerializer(serializers.ModelSerializer[Secret]):
    project = serializers.CharField()

    class Meta:
        model = Secret
        fields = ["id", "project", "name", "type", "server", "username", "updated_at"]


@summaries(
    "projects",
    list="Secrets and registry credentials, without their values",
    destroy="Delete a secret that no order uses",
)
class Secrets(Scoped, mixins.ListModelMixin, mixins.DestroyModelMixin, GenericViewSet[Secret]):
    queryset = Secret.objects.select_related("project__organisation").defer("value")
    serializer_class = SecretSerializer
    filterset_class = ByProject
    lookup_value_converter = "int"

    @extend_schema(
        summary="Store a secret, or replace its value", request=SecretInput, responses={201: SecretSerializer}
    )
    def create(self, request: Request) -> Response:
        body = validated(SecretInput, request.data)
        project = project_at(caller(request), body.pop("project"))
        secret = secret_set(actor=caller(request), project=project, **body)
        return Response(SecretSerializer(secret).data, 201)

    def perform_destroy(self, instance: Secret) -> None:
        secret_delete(actor=caller(self.request), secret=instance)


class TemplateInput(StrictSerializer):
    name = serializers.CharField(max_length=100)
    body = OrderInput()
    variants = serializers.ListField(child=VariantInput(), required=False, help_text="They make it a sweep.")
    steps = StepsField(required=False)
    replace = serializers.BooleanField(default=False, help_text="Else a name that is in use is refused.")


class TemplateSerializer(serializers.ModelSerializer[OrderTemplate]):
    project = serializers.CharField()
    body = serializers.DictField(
        help_text="As `POST orders/` takes it; with `variants` or `steps`, as `sweeps/` or `chains/` does."
    )

    class Meta:
        model = OrderTemplate
        fields = ["id", "project", "name", "body", "updated_at"]


@summaries("projects", list="Saved order templates", destroy="Delete a template")
class Templates(Scoped, mixins.ListModelMixin, mixins.DestroyModelMixin, GenericViewSet[OrderTemplate]):
    queryset = OrderTemplate.objects.select_related("project__organisation")
    serializer_class = TemplateSerializer
    filterset_class = ByProject
    lookup_value_converter = "int"

    @extend_schema(
        summary="Save a template, or replace it", request=TemplateInput, responses={201: TemplateSerializer}
    )
    def create(self, request: Request) -> Response:
        given = validated(TemplateInput, request.data)
        body = request_body(order_request(given["body"]))
        if "variants" in given:
            body["variants"] = given["variants"]
        if "steps" in given:
            if "variants" in given:
                raise invalid("variants", "In a chain, give `variants` to the step that is a sweep.")
            body["steps"] = as_json(given["steps"])
        save = chain_template_save if "steps" in given else template_save
        template = save(user=caller(request), name=given["name"], body=body, replace=given["replace"])
        return Response(TemplateSerializer(template).data, 201)

    def perform_destroy(self, instance: OrderTemplate) -> None:
        template_delete(user=caller(self.request), template=instance)
