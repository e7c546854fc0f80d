"""A compiled query gives what the ORM gives, and keeps nothing but its SQL."""

from datetime import timedelta

from django.db.models.sql.compiler import SQLCompiler
from django.utils import timezone

from accounts.lookups import project_at
from accounts.models import Action, Project, User
from common.compiled import compiled, rows_update
from common.restriction import restricted
from scheduling.models import Order
from tests.builders import make_user


def chosen(ids, name, since):
    orders = Order.objects.filter(pk__in=ids, created_at__gte=since, image__contains="")
    return orders.exclude(name=name).select_related("project").order_by("pk")


def described(orders):
    return [(order.pk, order.name, order.env, order.created_at, order.project.slug) for order in orders]


def test_it_reads_what_the_orm_reads_at_each_call(clock, halls, monkeypatch):
    rows, now = compiled(chosen), timezone.now()
    ids = [halls.order(name=name, env={"A": name}).pk for name in ("a", "100%s", "it's")]
    cases = [(ids, "a", now), ({ids[0]}, "x", now), (ids, "100%s", now), ([], "a", now), ([2**70], "", now)]
    cases.append((ids, "", now + timedelta(days=1)))
    wanted = [described(chosen(*case)) if case[0] != [2**70] else [] for case in cases]
    assert list(map(len, wanted)) == [2, 1, 2, 0, 0, 0]
    assert described(rows(*cases[0])) == wanted[0]
    with monkeypatch.context() as patch:
        patch.delattr(SQLCompiler, "as_sql")
        assert [described(rows(*case)) for case in cases] == wanted
    Order.objects.update(name="new")
    assert [order.name for order in rows(ids, "", now)] == ["new"] * 3
    with restricted():
        assert rows(ids, "", now)[0].env == {"A": "withheld"}


def test_an_update_changes_only_the_rows_that_it_names_and_that_fit(clock, halls):
    first, second, third = (halls.order(name=name) for name in "aab")
    values = {"reason": {"code": "x"}, "explanation": None, "ended_at": timezone.now(), "placement_id": None}
    assert rows_update(Order, [first.pk, third.pk], values, name="a") == 1
    assert Order.objects.filter(explanation__isnull=True).values(*values).get(pk=first.pk) == values
    assert {*Order.objects.filter(ended_at=None)} == {second, third}


def test_a_project_is_found_for_those_whom_for_user_allows(halls):
    make_user("viewer", halls.vision, "viewer"), make_user("gone", halls.vision, is_active=False)
    make_user("books", is_finance=True)
    narrowed, reader = (User.objects.get(pk=halls.vision_dev.pk) for _ in range(2))
    narrowed.only_project, reader.most_action = halls.language, Action.VIEW
    for user in (*User.objects.all(), narrowed, reader):
        for action in Action:
            allowed = Project.objects.for_user(user, action)
            assert {project_at(project.path, user, action) for project in Project.objects.all()} - {None} == {
                *allowed
            }
