"""Two portals, or two states of one, on one cluster."""

import io
import re

from django.core.management import call_command

from accounts.models import Installation
from billing.models import Meter
from billing.months import to_seconds
from scheduling.backends.kubernetes import names
from scheduling.backends.kubernetes.claims import ANOTHERS, HOLDER
from scheduling.models import ClusterClaim, Order
from scheduling.operations.takeover import take_over
from scheduling.orders.actions import order_cancel
from tests.copies import Copy
from tests.scheduling.backends.kubernetes.rig import told

CLAIM = f"/api/v1/namespaces/{names.project_namespace('berth', 0)}"


def work(rig):
    """Each pod, claim and workspace that is not being deleted."""
    found = rig.plane.pods() + rig.objects("persistentvolumeclaims")
    found += rig.plane.items("/api/v1/namespaces", labelSelector=f"{names.POOL}={rig.pool.pk}")
    return {each["metadata"]["uid"] for each in found if "deletionTimestamp" not in each["metadata"]}


def steps(rig, count=3):
    for _ in range(count):
        rig.step()


def test_a_restored_portal_changes_nothing_until_it_takes_over_and_then_only_what_is_its_own(rig):
    rig.add_nodes("n1", "n2", "n3")
    steady, finished, doomed = rig.running(), rig.running(), rig.running()
    backup = Copy()
    rig.cancel(finished)
    later, workspace = rig.running(gpus=2), rig.running("workspace", gpus=8)
    volume = rig.order("volume", storage_gib=1)
    rig.until(lambda: rig.objects("persistentvolumeclaims"), "its claim")
    rig.until(lambda: not rig.pods(finished), "its pod to go")
    live, before, claim = Copy(), work(rig), rig.plane.get(CLAIM)

    backup.restore()
    order_cancel(actor="test", order=doomed)
    new = rig.order()
    steps(rig)
    new.refresh_from_db()
    assert (work(rig), rig.plane.get(CLAIM)) == (before, claim)
    assert (new.state, new.reason["code"], new.pk > volume.pk) == ("queued", "standby", True)

    call_command("takeover", "--dry-run", stdout=(shown := io.StringIO()))
    _, gone, due, unknown = re.split("No longer there|Still there|Not started", shown.getvalue())
    assert f"Order {finished.pk} of" in gone
    assert f"Order {doomed.pk} of" in due
    for name in (f"Order {later.pk} in", f"workspace-{workspace.pk}", f"pvc volume-{volume.pk}"):
        assert name in unknown
    assert (work(rig), rig.plane.get(CLAIM)) == (before, claim)

    stopped = rig.pods(doomed)[0]["metadata"]["uid"]
    call_command("takeover", "--yes", stdout=io.StringIO())
    rig.reach(doomed, "cancelled")
    rig.reach(new, "running")
    assert "another portal was in control" in told(rig.reach(finished, "failed"))
    assert Meter.objects.get(order_id=finished.pk).end_s == to_seconds(backup.taken_at)
    rig.until(lambda: not rig.pods(doomed), "its pod to go")
    assert before - work(rig) == {stopped}
    assert steady.placements.count() == finished.placements.count() == 1
    assert sum(rig.pool.nodes.values_list("foreign_gpus", flat=True)) >= 2000
    pin = names.pin_resource(names.workspace_namespace("berth", workspace.pk))
    assert any(pin in node["status"]["capacity"] for node in rig.plane.items("/api/v1/nodes"))

    before = work(rig)
    live.put_back()
    order_cancel(actor="test", order=steady)
    steps(rig)
    assert (Installation.current().standby, work(rig)) == ("fenced", before)


def test_a_copy_that_other_tools_made_sees_from_the_cluster_that_it_is_behind(rig):
    rig.add_nodes("n1")
    first = rig.running()
    dump = Copy()
    rig.cancel(first)
    later = rig.running()
    before = work(rig)

    dump.put_back()
    steps(rig)
    assert (Installation.current().standby, work(rig)) == ("behind", before)
    assert (first.placements.count(), rig.order().pk > later.pk) == (1, True)


def test_work_from_before_there_were_claims_is_adopted_and_anothers_claim_is_respected(rig):
    rig.add_nodes("n1")
    order = rig.running()
    before = work(rig)

    for holder in (None, "another"):
        annotations = dict.fromkeys(rig.plane.get(CLAIM)["metadata"]["annotations"]) | {HOLDER: holder}
        rig.plane.patch(CLAIM, {"metadata": {"annotations": annotations}})
        ClusterClaim.objects.all().delete()
        steps(rig)
        assert (rig.pool.fault, Installation.current().standby) == (ANOTHERS if holder else "", "")
    take_over(actor="test")
    rig.until(lambda: not rig.pool.fault, "the pool to be ours")
    assert (work(rig), Order.objects.get(pk=order.pk).state, order.placements.count()) == (
        before,
        "running",
        1,
    )
