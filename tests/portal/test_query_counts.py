"""No page and no list route asks the database more often because it has more rows to show."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from rest_framework.fields import Field

from accounts.models import Organisation
from accounts.tokens import token_create
from billing.accrual import metering_catch_up
from billing.models import Budget
from scheduling.models import Quota
from scheduling.orders.secrets import secret_set
from scheduling.orders.templates import template_save
from scheduling.reports.summing import sums_catch_up
from scheduling.reservations.booking import reservation_book
from scheduling.reservations.request import ReservationRequest
from tests.builders import make_pool, make_service, make_user, settle
from tests.portal.callers import rest, signed_in
from tests.portal.crawling import list_routes, pages_found


def grow(halls, clock, numbers):
    """For each number: a tenant, a project, a pool, people, and work in every state."""
    for number in numbers:
        other = Organisation.objects.create(slug=f"other-{number}", name="Other")
        make_service(f"service-{number}", halls.research, other)
        make_pool(f"pool-{number}", halls.hall_b, halls.h100, nodes=2, workloads=["training"])
        for organisation in (halls.research, other):
            halls.service.organisations.add(organisation)
            team = organisation.projects.create(slug=f"team-{number}")
            user = make_user(f"{organisation}-{number}", team)
            token_create(actor="test", user=user, name="laptop")
            Quota.objects.create(organisation=organisation, project=team, gpus=2000)
            Budget.objects.create(organisation=organisation, project=team, slug=team.slug, limit=10**12)
            secret_set(actor="test", project=team, name="KEY", value="value")
            template_save(user=user, name="usual", body={"service": "gpu-job", "project": team.path})
            start = timezone.now().replace(minute=0, second=0) + timedelta(days=2)
            reservation_book(
                actor=user, request=ReservationRequest(team.path, 1, start, start + timedelta(hours=1))
            )
            halls.order(team, user, command=["sleep", "60"])
            settle()
            clock.shift(61)
            settle(halls.order(team, user, gpus=2), halls.order(team, user, gpus=2))


def counts(client, addresses):
    metering_catch_up()  # or the first route to show costs would also write a line for each run
    sums_catch_up()
    found = {}
    for address in addresses:
        with CaptureQueriesContext(connection) as queries:
            client.get(address)
        found[address] = len(queries)
    return found


@pytest.mark.slow
def test_query_counts_do_not_grow_with_rows(clock, halls):
    grow(halls, clock, range(2))
    readers = []
    for user in (halls.operator, make_user("admin", halls.research, "admin")):
        client = signed_in(user)
        client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {token_create(actor='test', user=user, name='t')[1]}"
        addresses = [*pages_found(client).values(), *list_routes()]
        readers.append((client, counts(client, addresses)))
    grow(halls, clock, range(2, 7))
    for client, _ in readers:
        client.get("/")  # as the crawl did before, this renews the forecast that pages share
    grown = {
        address: (before[address], count)
        for client, before in readers
        for address, count in counts(client, before).items()
        if count > before[address] + 2  # a first row of some kind may cost a query; five more rows may not
    }
    assert len(readers[0][1]) > 100
    assert not grown, grown


def test_home_makes_no_query_for_each_quota_of_a_model(clock, halls):
    client = signed_in(halls.operator)

    def queries_with(slugs):
        for slug in slugs:
            team = halls.research.projects.create(slug=slug)
            Quota.objects.create(organisation=halls.research, project=team, gpu_model=halls.h100, gpus=2000)
        return counts(client, ["/"])

    queries_with("a")
    assert queries_with("b") == queries_with("cde")


def test_the_list_of_budgets_does_not_work_out_how_to_read_each_value(clock, halls, monkeypatch):
    Budget.objects.create(organisation=halls.research, slug="yearly", limit=10**12)
    asked, read = [], Field.get_attribute
    monkeypatch.setattr(Field, "get_attribute", lambda field, row: asked.append(field) or read(field, row))

    rows = rest(halls.operator).get("/api/v1/budgets/").json()["results"]

    assert (rows[0]["total"], rows[0]["use"]["used"], asked) == ("1000000.00", "0.00", [])
