"""Each role's day in `berth demo`, with its real workers, and then every page. A console error fails a test."""

import csv
import re
from decimal import Decimal

import httpx
import pytest
from playwright.sync_api import expect

from tests.portal.browser.accessibility import PARTS, SETTLED, faults_of, template_of, variations
from tests.portal.crawling import pages_found
from tests.portal.visiting import log_in, open_menu, printed_password
from tests.services.portal import scratch_portal

ROLES = ("vision-dev", "research-admin", "finance", "operator")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def demo(browser):
    with scratch_portal() as portal:
        portal.serve(command="demo")
        yield portal


@pytest.fixture
def become(demo, page):
    """Logs `page` in to the real `berth demo`, with a login that it printed."""
    page.on("dialog", lambda dialog: dialog.accept())
    return lambda name: log_in(page, demo.url, name, printed_password(demo.server.output(), name))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def place_order(page, summary="#quote-price"):
    """The preview moves the button as it arrives, and would lose a click between its press and its release."""
    expect(page.locator("#summary").locator(summary)).to_be_visible()
    press(page, "Place order")


def follow(page, name):
    page.get_by_role("main").get_by_role("link", name=name, exact=True).first.click()
    page.wait_for_load_state()


def choose(page, group, option):
    page.get_by_role("group", name=group).get_by_text(option, exact=True).click()


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_customer_orders_and_watches_it_run_and_finance_downloads_its_cost(page, become):
    become("vision-dev")
    follow(page, "New order")
    follow(page, "GPU job")
    choose(page, "Location", "Virginia")
    expect(page.get_by_role("group", name="GPU model")).not_to_contain_text("L40S")
    choose(page, "GPUs a replica", "4")
    expect(page.locator("#quote-price")).to_contain_text("14.40")
    choose(page, "Plan", "Preemptible")
    expect(page.locator("#quote-price")).to_contain_text("5.76")
    page.get_by_label("Command", exact=True).fill("sleep 3600")
    page.get_by_label("Time limit").fill("soon")
    place_order(page, "text=cannot be ordered")
    expect(page.get_by_role("alert")).to_contain_text("such as 90m")
    expect(page.get_by_label("Command", exact=True)).to_have_value("sleep 3600")
    page.get_by_label("Time limit").fill("2h")
    place_order(page)
    expect(page.locator("#order-state")).to_have_text("Running")
    order = re.search(r"/orders/(\d+)/", page.url)[1]
    expect(page.get_by_role("log")).to_contain_text("simulated")
    expect(page.locator("#order-figures")).to_contain_text(re.compile(r"Run time\s+([2-9]|\d\d) s|\d min"))
    press(page, "Cancel order")
    expect(page.locator("#order-state")).to_have_text("Cancelled")

    become("finance")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Chargeback")
    summary = downloaded(page, "summary.csv")
    lines = [
        line
        for line in downloaded(page, "lines.csv")
        if (line["order"], line["unit"]) == (order, "GPU-Hours")
    ]
    assert lines
    for line in lines:
        assert abs(Decimal(line["quantity"]) * Decimal("1.44") - Decimal(line["amount"])) < Decimal("0.01")
    wanted = {"project": "research/vision", "site": "hall-b", "plan": "preemptible", "unit": "GPU-Hours"}
    assert any(wanted.items() <= row.items() for row in summary)


def test_a_customer_orders_in_three_clicks_then_again_and_cancels_both(page, become):
    become("search-dev")
    follow(page, "New order")
    follow(page, "Container")
    place_order(page)
    expect(page.locator("#order-state")).to_have_text("Running")
    follow(page, "Order again")
    page.locator("#quote-alternatives button").filter(has_text="Preemptible").first.click()
    expect(page.get_by_role("radio", name="Preemptible")).to_be_checked()
    page.get_by_text("Save as a template").click()
    page.get_by_label("Template name").fill("Cheap shell")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status").first).to_contain_text("is saved")
    open_menu(page, "Catalogue")
    follow(page, "Cheap shell")
    place_order(page)
    expect(page.locator("#order-state")).to_have_text("Running")
    page.keyboard.press("/")
    page.keyboard.type("search-dev\n")
    page.get_by_label("Kind").select_option("container")
    page.wait_for_url("**kind=container*")
    page.get_by_label("Select all").check()
    press(page, "Cancel selected")
    expect(page.get_by_role("status")).to_contain_text("2 orders cancelled")


def test_a_tenant_admin_makes_a_project_invites_and_approves(page, become):
    become("research-admin")
    follow(page, "1 order")
    page.get_by_role("table").get_by_role("link").first.click()
    press(page, "Approve")
    expect(page.locator("#order-state")).not_to_have_text("Awaiting approval")
    open_menu(page, "Manage")
    follow(page, "New project")
    page.locator("[name=slug]").fill("audio")
    press(page, "Create project")
    open_menu(page, "Manage")
    follow(page, "People")
    page.get_by_label("Email").fill("newcomer@example.com")
    press(page, "Invite")
    expect(page.get_by_role("main")).to_contain_text("/join/")
    follow(page, "Audit trail")
    expect(page.get_by_role("table")).to_contain_text("research/audio")


def test_an_operator_grants_more_quota_and_drains_a_node(page, become):
    become("vision-dev")
    follow(page, "New order")
    follow(page, "GPU job")
    choose(page, "GPU model", "H100-80GB")
    choose(page, "GPUs a replica", "8")
    page.get_by_label("Replicas", exact=True).fill("4")
    expect(page.locator("#summary")).to_contain_text("cannot be ordered")
    follow(page, "Ask for more quota")
    page.get_by_label("Raise it to").fill("44")
    page.get_by_label("What it is for").fill("A larger run.")
    press(page, "Send request")
    expect(page.get_by_role("button", name="Withdraw")).to_be_visible()

    become("operator")
    open_menu(page, "Inbox")
    page.get_by_role("link", name=re.compile(r"vision.*\b44\b|\b44\b.*vision")).first.click()
    press(page, "Grant")
    expect(page.get_by_role("main")).to_contain_text("Granted")
    open_menu(page, "Queue")
    expect(page.get_by_role("main")).to_contain_text("mixture-of-experts")
    open_menu(page, "Fleet")
    follow(page, "b-h100")
    page.get_by_role("link", name=re.compile("^b-08")).first.click()
    follow(page, "Drain")
    expect(page.get_by_role("main")).to_contain_text("cards take work now")
    press(page, "Drain")
    expect(page.get_by_role("main")).to_contain_text(re.compile("draining|maintenance", re.IGNORECASE))


def test_finance_reads_a_statement_and_closes_last_month(page, become):
    become("finance")
    follow(page, "Draft")
    expect(page.get_by_role("main")).to_contain_text("Total")
    open_menu(page, "Billing")
    follow(page, "Review and close it.")
    page.get_by_role("button", name=re.compile("^Close ")).click()
    expect(page.get_by_role("main")).to_contain_text("Closed by finance")
    journal = downloaded(page, "journal.csv")
    debits, credits = (sum(Decimal(row[side] or 0) for row in journal) for side in ("Debit", "Credit"))
    assert debits == credits


def test_times_are_in_the_readers_zone(browser, demo):
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        log_in(page, demo.url, "vision-dev", printed_password(demo.server.output(), "vision-dev"))
        expect(page.locator("time").first).to_have_attribute("datetime", re.compile(r"\+09:00$"))


def test_no_page_has_a_serious_fault_in_either_theme_or_overflows_a_phone(demo, page, become, console_errors):
    checked, faults = set(), []

    def check(name, address):
        if template_of(name) not in checked and not PARTS.search(address):
            checked.add(template_of(name))
            page.goto(demo.url + address)
            page.wait_for_function(f"() => {SETTLED}")
            own_errors = list(console_errors)  # not those that axe-core's own work on the page causes
            faults.extend(f"{address}: {fault}" for fault in (*own_errors, *faults_of(page)))
            console_errors.clear()

    for address in ("/login/", "/password/reset/"):
        check(address, address)
    for role in ROLES:
        become(role)
        cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
        with httpx.Client(base_url=demo.url, cookies=cookies, timeout=120, trust_env=False) as client:
            found = pages_found(client) | (variations(client) if role == "research-admin" else {})
        for name, address in found.items():
            check(name, address)
    assert {"home", "order", "finance", "fleet", "tenant", "admin:index"} <= checked
    assert not faults, "\n".join(faults)


def test_the_check_finds_a_fault(page):
    page.set_content('<p style="color: #eee; width: 900px">Faint</p><input>')
    faults = " ".join(faults_of(page))
    assert all(word in faults for word in ("color-contrast", "label", "wide on a phone"))
