"""Test clients that are signed in, and a service of every kind."""

from django.test import Client
from rest_framework.test import APIClient

from accounts.tokens import token_create
from catalogue.models import Kind
from tests.builders import make_service, set_price

SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl laptop"


def rest(user):
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {token_create(actor='test', user=user, name='test')[1]}")
    return client


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client
