"""Logs the readers of `pages` in, and prints the routes that each can reach.

It runs in a portal's `berth shell`, which may be the last release's. So it imports only what that has too.
"""

import json
import re

from django.test import Client

from accounts.models import User
from accounts.tokens import token_create
from tests.portal.crawling import list_routes, pages_found

READERS = ("operator", "org-0-admin")
# Links lead to one address of each route. These ask more of the same routes.
NARROWED = ("/orders/?q=run-12", "/orders/?state=queued", "/orders/?page=1000", "/api/v1/orders/?state=live")
ADMIN_SIDE_PAGES = re.compile(r"admin:.*_(add|delete|history)$")


def readers_print() -> None:
    readers, lists = {}, {address: address for address in (*list_routes(), *NARROWED)}
    for user in User.objects.filter(username__in=READERS):
        client = Client(headers={"host": "localhost"})
        client.force_login(user)
        pages = {name: at for name, at in pages_found(client).items() if not ADMIN_SIDE_PAGES.match(name)}
        readers[user.username] = {
            "cookies": {name: cookie.value for name, cookie in client.cookies.items()},
            "token": token_create(actor="benchmark", user=user, name="pages")[1],
            "addresses": pages | lists,
        }
    print(json.dumps(readers))
