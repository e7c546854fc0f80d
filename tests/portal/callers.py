"""Test clients that are signed in."""

from django.test import Client
from rest_framework.test import APIClient

from accounts.tokens import token_create


def rest(user):
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {token_create(actor='test', user=user, name='test')[1]}")
    return client


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client
