"""Who may reach the operators' routes, and what they cost."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from catalogue.models import Service
from portal.fleet import urls
from scheduling.models import Device, Node, Quota
from tests.builders import make_pool, settle
from tests.portal.callers import rest, signed_in

# The feature's other routes are for tenants and agents too, and are tested in `hosts` and `supply`.
DESK = ("fleet/", "queue/", "inbox/", "setup/", "nodes/", "operations/", "quota-changes/")


def addresses(patterns, prefix, halls):
    values = {"<slug:slug>": "b-h100", "<slug:kind>": "order"}
    for pattern in patterns:
        route = str(pattern.pattern)
        if not route.startswith(DESK):
            continue
        row = halls.vision_quota if "quotas" in route else halls.pool_b.nodes.first()
        for placeholder, value in {**values, "<int:pk>": row.pk}.items():
            route = route.replace(placeholder, str(value))
        yield f"{prefix}{route}" + ("?operation=drain&pool=b-h100" if "operate" in route else "")


@pytest.mark.parametrize("user", ["language_dev", "finance"])
def test_only_operators_get_in(halls, user):
    pages, api = signed_in(getattr(halls, user)), rest(getattr(halls, user))

    for address in addresses(urls.pages, "/", halls):
        assert pages.post(address).status_code == 403, address
        assert pages.get(address).status_code in (403, 405), address
    for address in addresses(urls.api, "/api/v1/", halls):
        assert (api.get(address).status_code, api.post(address).status_code) == (403, 403), address


def test_query_counts_do_not_grow_with_rows(halls, pages, api, book):
    def grow(number):
        pool = make_pool(f"more-{number}", halls.hall_b, halls.h100, nodes=2)
        project = halls.research.projects.create(slug=f"team-{number}")
        Quota.objects.create(organisation=halls.research, project=project, gpus=1000)
        Device.objects.filter(node__pool=pool, index=0).update(health="unhealthy")
        Node.objects.filter(pool=pool).update(lifecycle="draining", quarantined=True)
        book(gpus=1, days_ahead=number)
        settle(*(halls.order(project, gpu_model="H100-80GB") for _ in range(2)))
        Service.objects.update(requires_approval=True)
        halls.order(project)
        Service.objects.update(requires_approval=False)

    def counts():
        found = {}
        for client, patterns, prefix in ((pages, urls.pages, "/"), (api, urls.api, "/api/v1/")):
            for address in addresses(patterns, prefix, halls):
                if not address.endswith(".yaml") and client.get(address).status_code != 405:
                    with CaptureQueriesContext(connection) as queries:
                        assert client.get(address).status_code == 200
                    found[address] = len(queries)
        return found

    grow(1)
    few = counts()
    for number in (2, 3, 4):
        grow(number)

    assert counts() == few
