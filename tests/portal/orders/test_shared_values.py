"""What the jobs of a sweep or a chain share is stored once, and limits in KiB count bytes."""

import gc
import json
import tracemalloc

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from common.errors import Refusal
from common.restriction import restricted
from scheduling.models import Order, SharedValue
from scheduling.orders.secrets import secret_set
from tests.builders import make_user, settle
from tests.portal.callers import rest, signed_in

JOB = {"service": "gpu-job", "project": "research/vision", "gpus": 1}
LONG = {"command": ["run", "c" * 60_000], "args": ["a" * 60_000], "env": {"DATA": "e" * 60_000, "LR": "0"}}


@pytest.fixture
def dev(clock, halls):
    return rest(halls.vision_dev)


def body_of(response):
    assert response.status_code < 300, response.getvalue()[:500]
    return json.loads(response.getvalue())


def sweep(dev, variants, **fields):
    return body_of(dev.post("/api/v1/sweeps/", JOB | fields | {"variants": variants}))


def copies(text):
    """In the whole database."""
    with connection.cursor() as cursor:
        found = 0
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            found += sum(str(row).count(text) for row in cursor.fetchall())
    return found


def program(order):
    return {name: order[name] for name in LONG}


def test_a_sweep_is_stored_once_and_each_job_reads_whole(dev):
    variants = [{"env": {"LR": str(number)}} for number in range(10)] + [{"command": ["x"]}, {"args": ["y"]}]
    made = sweep(dev, variants, **LONG)
    wanted = [LONG | variant | {"env": LONG["env"] | variant.get("env", {})} for variant in variants]
    assert list(map(program, made["results"])) == wanted
    first = body_of(dev.get(f"/api/v1/orders/?sweep={made['sweep']}&limit=10"))
    rest_of_them = body_of(dev.get(first["next"]))
    assert list(map(program, first["results"] + rest_of_them["results"])) == wanted[::-1]
    settle()
    for order in made["results"]:
        assert program(body_of(dev.post(f"/api/v1/orders/{order['id']}/cancel/"))) == program(order)
    Order.objects.first().save()
    assert [copies(letter * 60_000) for letter in "cae"] == [1, 1, 1]


def test_a_chain_shares_with_its_steps_and_they_with_their_variants(dev):
    steps = [{"env": {"LR": str(number)}} for number in range(5)]
    steps.append({"env": {"OWN": "o" * 5000}, "variants": [{"env": {"LR": "7"}}, {"env": {"OWN": ""}}, {}]})
    body_of(dev.post("/api/v1/chains/", JOB | LONG | {"steps": steps}))
    own = [{"LR": str(number)} for number in range(5)]
    own += [{"OWN": "o" * 5000, "LR": "7"}, {"OWN": ""}, {"OWN": "o" * 5000}]
    orders = Order.objects.order_by("pk")
    assert [order.env for order in orders] == [LONG["env"] | each for each in own]
    assert all((order.command, order.args) == (LONG["command"], LONG["args"]) for order in orders)
    # The chain keeps its body too, to be run again.
    assert [copies(text) for text in ("c" * 60_000, "e" * 60_000, "o" * 5000)] == [2, 2, 2]


def test_support_is_not_shown_shared_variables(dev):
    made = sweep(dev, [{"env": {"LR": "1"}}] * 10, **LONG)["results"]
    held = list(Order.objects.all())
    support = rest(make_user("sam", is_support=True))
    shown = [*body_of(support.get("/api/v1/orders/"))["results"]]
    shown.append(body_of(support.get(f"/api/v1/orders/{made[0]['id']}/")))
    assert [program(order) for order in shown] == [
        LONG | {"env": {"DATA": "withheld", "LR": "withheld"}}
    ] * 11
    assert held[0].env == LONG["env"] | {"LR": "1"}


def test_what_support_has_read_is_whole_for_the_next_request(dev):
    variables = {"env": "prod", "endpoints": "e" * 300}  # named as columns that are withheld
    sweep(dev, [{}], env=variables)
    gc.collect()
    with restricted():
        shown = Order.objects.get()
        assert shown.env == dict.fromkeys(variables, "withheld")
    assert Order.objects.get().env == variables


def test_the_memory_of_a_list_does_not_follow_what_a_sweep_shares(dev, halls):
    browser = signed_in(halls.vision_dev)

    def peaks(made):
        found = []
        for client, path in ((dev, "/api/v1/orders/"), (browser, "/orders/")):
            client.get(path)
            tracemalloc.start()
            response = client.get(f"{path}?sweep={made['sweep']}")
            assert sum(map(len, response)) > 10_000
            found.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        return found

    short, long = (peaks(sweep(dev, [{}] * 60, **fields)) for fields in ({}, LONG))
    assert max(more - less for less, more in zip(short, long, strict=True)) < 2_000_000  # of 11 MB


def test_a_list_reads_the_values_of_many_sweeps_in_one_query(dev):
    for number in range(5):
        sweep(dev, [{}, {}], env={"DATA": str(number) * 1000})
    gc.collect()  # or the orders of those answers would still hold the values
    with CaptureQueriesContext(connection) as queries:
        orders = body_of(dev.get("/api/v1/orders/"))["results"]
    assert [order["env"]["DATA"][0] for order in orders] == list("4433221100")
    assert sum(SharedValue._meta.db_table in query["sql"] for query in queries) == 1


@pytest.mark.parametrize(
    "fields",
    [
        lambda text: {"command": [text]},
        lambda text: {"args": [text]},
        lambda text: {"env": {"ABCD": text[1:]}},
    ],
)
def test_64_kib_are_bytes(dev, fields):
    most, more = fields("🙂" * 16_384), fields("🙂" * 16_384 + "x")
    assert dev.post("/api/v1/orders/", JOB | most).status_code == 201
    for route, body in (
        ("orders", more),
        ("sweeps", {"variants": [more]}),
        ("chains", {"steps": [{}, more]}),
    ):
        assert "64 KiB" in dev.post(f"/api/v1/{route}/", JOB | body).json()["detail"]


def test_own_variables_count_with_the_shared_ones(dev):
    more = {"env": {"MORE": "m" * 6000}}
    for route, body in (("sweeps", {"variants": [{}, more]}), ("chains", {"steps": [{}, more]})):
        assert "64 KiB" in dev.post(f"/api/v1/{route}/", JOB | LONG | body).json()["detail"]
    assert not SharedValue.objects.exists()


def test_a_secret_is_measured_in_bytes(halls):
    secret_set(actor="test", project=halls.vision, name="A", value="é" * 32_768)
    with pytest.raises(Refusal, match="65,536 bytes"):
        secret_set(actor="test", project=halls.vision, name="A", value="é" * 32_769)
