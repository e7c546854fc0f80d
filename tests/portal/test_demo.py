import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import httpx
import pytest
import yaml
from django.utils import timezone

from accounts.models import Organisation
from accounts.notifications import admins_of
from billing.models import LedgerLine
from portal.demo.logins import logins
from portal.demo.seed import demo_seed
from portal.estate.apply import estate_apply
from portal.estate.export import estate_export
from scheduling.models import Order, SavedReport
from scheduling.reports.report import Report
from scheduling.reports.saved import question_saved
from scheduling.verify import mismatches
from tests.services.programs import CHECKOUT


def test_the_notebook_starts_jupyter_whatever_its_image_and_none_is_from_docker_hubs_frozen_copies():
    services = yaml.safe_load((CHECKOUT / "portal/demo/estate.yaml").read_text())["services"]
    [notebook] = [service for service in services if service["kind"] == "notebook"]

    assert notebook["image"].startswith("quay.io/jupyter/")
    assert notebook["command"].startswith("jupyter lab ")


@pytest.mark.slow
def test_the_story_holds_across_a_leap_day_and_two_month_ends(db, time_machine, settings, tmp_path):
    settings.BERTH_HOME = tmp_path
    time_machine.move_to(datetime(2028, 3, 1, 0, 10, tzinfo=UTC), tick=False)

    demo_seed()

    states = set(Order.objects.values_list("state", flat=True))
    assert states >= {"running", "queued", "awaiting_approval", "succeeded", "failed"}
    assert {order.reason["code"] for order in Order.objects.filter(state="queued")} == {"quota", "capacity"}
    assert LedgerLine.objects.values("period").distinct().order_by().count() >= 2
    assert not list(mismatches())
    idle = SavedReport.objects.get(slug="idle-gpus")
    assert Report(idle.user, question_saved(idle)).total.idle_cost > 0
    assert not estate_apply(actor="test", content=estate_export().encode()).changes
    assert len(logins()) == 11
    for organisation in Organisation.objects.all():
        assert admins_of(organisation).filter(username__in=[user for user, *_ in logins()]).exists()
    assert Order.objects.earliest("created_at").created_at == timezone.now() - timedelta(days=31)


@pytest.mark.slow
def test_the_demo_does_not_import_the_clock_of_the_tests():
    code = "import sys; sys.modules['time_machine'] = None; from portal.cli import main; main()"

    subprocess.run([sys.executable, "-c", code, "demo", "--help"], check=True, capture_output=True)


def test_the_demo_prints_a_login_that_works_and_keeps_its_data(portal):
    server = portal.serve(command="demo")
    password = re.search(r"^  vision-dev +(\S+)", server.output(), re.MULTILINE)[1]

    with httpx.Client(base_url=portal.url, trust_env=False, follow_redirects=True, timeout=60) as browser:
        form = browser.get("/")
        fields = {"csrfmiddlewaretoken": browser.cookies["csrftoken"], "password": password}
        home = browser.post(form.url, data={**fields, "username": "vision-dev", "login": "vision-dev"})
        assert "error-analysis" in home.text
        assert browser.get("/static/berth/berth.css").status_code == 200
    order = portal.order("vision-dev", service="gpu-job", project="research/vision")
    portal.wait_for("vision-dev", order, "running")
    count = len(portal.orders("operator"))

    server.stop()
    assert password in portal.serve(command="demo").output()
    assert len(portal.orders("operator")) == count
    assert "agree" in portal.run("verify").stdout
