"""Bearer-token authentication, and the operator and finance permissions."""

from typing import Any

from django.http import HttpRequest
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import NotAuthenticated
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from accounts.models import ApiToken, User
from accounts.tokens import out_of_scope, token_authenticate
from portal.web.viewing import token_reader

ONLY_ASK = {"/api/v1/quotes/", "/api/v1/chains/quote/"}  # POSTs that change nothing


def bearer_secret(request: HttpRequest | Request) -> str | None:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        secret = bearer_secret(request)
        if secret is None:
            return None
        token = token_authenticate(secret)
        writes = request.method not in SAFE_METHODS and request.path_info not in ONLY_ASK
        if writes and token.scope == ApiToken.Scope.READ:
            raise out_of_scope("This token can only read.")
        return token_reader(request._request, token.user), token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


def caller(request: Request) -> User:
    if not isinstance(request.user, User):
        raise NotAuthenticated
    return request.user


class IsOperator(BasePermission):
    message = "This route is for operators."

    def has_permission(self, request: Request, view: Any) -> bool:
        return caller(request).is_operator


class IsFinance(BasePermission):
    message = "This route is for finance staff and operators."

    def has_permission(self, request: Request, view: Any) -> bool:
        return caller(request).keeps_books
