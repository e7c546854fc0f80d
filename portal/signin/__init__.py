"""Logging in, through django-allauth: passwords, an authenticator app and OpenID Connect."""
