"""Using the demo in a browser."""

import re


def printed_password(output, username):
    """From the table of logins that `berth demo` prints."""
    return re.search(rf"^ +{username} +(\S+)", output, re.MULTILINE)[1]


def log_in(page, url, username, password):
    page.goto("about:blank")  # Without its cookies, a page that polls would be refused, or go to the login.
    page.context.clear_cookies()
    page.goto(url)
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Log out").wait_for()


def open_menu(page, label):
    page.get_by_role("navigation", name="Main").get_by_role("link", name=label, exact=True).click()
