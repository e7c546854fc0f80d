import pytest
from django.contrib import admin
from django.urls import reverse

from accounts.models import AuditEvent
from catalogue.models import Service
from scheduling.models import Node, Order, Policy, Pool, Quota
from tests.builders import settle
from tests.portal.callers import signed_in
from tests.portal.forms import press, submit

H100 = {"gpu_model": "H100-80GB"}


def address(row_or_model, view="change"):
    options = row_or_model._meta
    ids = [row_or_model.pk] if view == "change" else []
    return reverse(f"admin:{options.app_label}_{options.model_name}_{view}", args=ids)


def act(pages, action, *rows, **more):
    selection = {"action": action, "_selected_action": [row.pk for row in rows], **more}
    return pages.post(address(rows[0], "changelist"), selection, follow=True).text


@pytest.fixture
def running(halls):
    return settle(halls.order(**H100, gpus=8, name="train"))[0]


def test_every_list_search_and_form_opens_and_an_untouched_form_changes_nothing(halls, pages, running, book):
    book()
    for model, pages_of in admin.site._registry.items():
        assert pages.get(address(model, "changelist"), {"q": "b 1"}, follow=True).status_code == 200, model
        assert pages.get(address(model, "add"), follow=True).status_code in (200, 403), model
        if not (row := model._default_manager.first()):
            continue
        form = pages.get(address(row), follow=True)
        assert form.status_code == 200, model
        if form.context.get("has_change_permission"):
            recorded = AuditEvent.objects.count()
            assert submit(pages, address(row)).status_code == 302, pages_of
            assert AuditEvent.objects.count() == recorded, pages_of


def test_the_lists_count_cards_in_use(pages, running):
    assert "8 of 32" in pages.get(address(Pool, "changelist")).text
    assert pages.get(address(Node, "changelist")).text.count(">8 of 8<") == 1


def test_only_operators_get_in(halls):
    for user in (halls.language_dev, halls.finance):
        answer = signed_in(user).get(address(Order, "changelist"))
        assert answer.status_code in (302, 403)


def test_a_drain_asks_first_and_names_the_work(pages, running):
    node = Node.objects.get(pk=running.placement.assignments[0]["node_id"])

    question = act(pages, "drain", node)
    assert str(running) in question
    assert "32 cards take work now, and afterwards 24" in question
    assert not Node.objects.filter(lifecycle="draining").exists()

    act(pages, "drain", node, confirmed="")
    act(pages, "cordon", node, confirmed="")
    assert Node.objects.get(lifecycle="draining", cordoned=True) == node
    assert "Drain it first" in act(pages, "retire", node, confirmed="")


def test_orders_are_approved_rejected_and_cancelled_one_by_one(halls, pages, running):
    Service.objects.update(requires_approval=True)
    wanted, unwanted = halls.order(), halls.order()

    told = act(pages, "approve", wanted, running)
    act(pages, "reject", unwanted, confirmed="", note="Use the small\0 model")
    assert "Confirm" in act(pages, "cancel", running)
    act(pages, "cancel", running, confirmed="")

    assert "1 order approved" in told
    assert "its state is running" in told
    assert [order.state for order in Order.objects.order_by("pk")] == ["stopping", "queued", "rejected"]
    assert halls.vision_dev.notifications.filter(body="Use the small model").exists()


def test_a_quota_cut_that_affects_work_is_previewed(halls, pages, running):
    preview = submit(pages, address(halls.vision_quota), gpus="4")

    assert str(running) in preview.text
    assert Quota.objects.get(project=halls.vision).gpus == 16_000
    press(pages, preview, "Confirm")
    assert Quota.objects.get(project=halls.vision).gpus == 4_000
    assert "below the 8" in submit(pages, address(halls.research_quota), gpus="4").text


def test_a_refusal_shows_on_the_form_and_undoes_all(halls, pages, running):
    answer = submit(pages, address(halls.pool_b), site=halls.hall_a.pk, tags="phi")

    assert "Drain it before changing this" in answer.text
    assert Pool.objects.get(slug="b-h100").tags == []


def test_a_kubeconfig_is_never_shown_again(halls, pages):
    kubeconfig = """{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
        clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}],
        users: [{name: u, user: {token: s3cret}}]}"""
    fields = {"slug": "real", "site": halls.hall_a.pk, "backend": "kubernetes", "kubeconfig": kubeconfig}
    submit(pages, address(Pool, "add"), **fields)
    pool = Pool.objects.get(slug="real")

    assert "s3cret" not in pages.get(address(pool)).text
    submit(pages, address(pool), tags="phi")
    pool.refresh_from_db()
    assert (pool.tags, "s3cret" in pool.kubeconfig) == (["phi"], True)


def test_the_policy_is_changed_and_audited(pages):
    form = pages.get(address(Policy, "changelist")).url

    assert submit(pages, form, hold_cap_percent=101).status_code == 200
    submit(pages, form, hold_cap_percent=25)

    assert Policy.current().hold_cap_percent == AuditEvent.objects.first().after["hold_cap_percent"] == 25
