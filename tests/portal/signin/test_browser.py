"""In Chromium, the pages that no menu leads to: joining, the authenticator app, and what shows a secret once."""

from accounts.models import SignInPolicy
from tests.builders import make_user
from tests.portal.browser.accessibility import faults_of
from tests.portal.signin.test_totp import code_of


def test_a_newcomer_joins_sets_up_an_app_and_automates(page, live_server, halls):
    faults = {}

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def check(expected):
        page.get_by_text(expected).first.wait_for()
        faults[expected] = faults_of(page)

    make_user("head", halls.research, "admin", password="a long phrase")
    page.goto(f"{live_server.url}/organisations/research/people/")
    check("I cannot log in")
    page.get_by_label("Username").fill("head")
    page.get_by_label("Password").fill("a long phrase")
    press("Log in")
    page.get_by_label("Email").fill("new@example.org")
    page.get_by_label("Role", exact=True).select_option("admin")
    press("Invite")
    check("Pass this link")
    link = page.locator(".snippet pre").inner_text()
    press("Log out")

    SignInPolicy(require_totp="everyone").save()
    page.goto(link)
    check("Join research")
    page.get_by_label("Password").fill("another long phrase")
    press("Create my account")
    check("Set up an authenticator app")
    page.get_by_label("Authenticator code").fill(code_of(page.locator(".snippet pre").inner_text()))
    press("Turn on")
    check("Each logs you in once")

    page.goto(f"{live_server.url}/organisations/research/service-accounts/")
    page.get_by_label("Name").fill("ci")
    press("Create service account")
    page.get_by_role("heading", name="New token").wait_for()
    page.get_by_label("Name").fill("pipeline")
    press("Create token")
    check("Copy your token now")

    page.goto(f"{live_server.url}/webhooks/")
    page.get_by_label("Name").fill("chat")
    page.get_by_label("URL").fill("https://chat.invalid/hook")
    press("Create webhook")
    check("Copy the secret now")
    page.get_by_role("link", name="Go to the webhook").click()
    press("Send a test")
    check("This is a test of the webhook")
    assert {name: found for name, found in faults.items() if found} == {}
