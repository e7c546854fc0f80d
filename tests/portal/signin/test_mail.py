"""Every message goes over SMTP to a real server."""

import re

import pytest
from django.test import Client

from accounts.mail import notifications_mail
from accounts.models import Notification, User
from accounts.notifications import notify
from scheduling.models import SavedReport
from scheduling.reports.mailing import reports_mail
from scheduling.reports.saved import report_save
from tests.billing.books import HOUR, run, utc
from tests.builders import make_user, settle
from tests.portal.callers import rest, signed_in
from tests.portal.signin.mailbox import reset, smtp_server

ADA = "ada@example.org"


@pytest.fixture
def mailbox(configure, settings):
    with smtp_server() as mailbox:
        configure(BERTH_EMAIL_URL=mailbox.url, BERTH_EMAIL_FROM="GPUs <gpus@example.org>")
        settings.BERTH_PUBLIC_URL = "http://berth.invalid"
        yield mailbox


@pytest.fixture
def ada(clock, halls):
    return make_user("ada", halls.vision, email=ADA)


def link_in(message):
    return re.search(r"http://berth.invalid(/\S+)", message.get_content())[1]


def test_a_started_order_is_mailed_once(ada, halls, mailbox):
    (order,) = settle(halls.order(user=ada, name="für später"))
    notifications_mail()
    notifications_mail()
    (message,) = mailbox.messages
    assert (message["To"], message["From"]) == (ADA, "GPUs <gpus@example.org>")
    assert message["Subject"].strip() == f"[Berth] {order} has started"
    assert link_in(message) == order.get_absolute_url()


def test_a_sweep_sends_one_message(ada, halls, mailbox):
    body = {"service": "gpu-job", "project": "research/vision", "gpus": 1}
    made = rest(ada).post("/api/v1/sweeps/", body | {"variants": [{"env": {"N": str(n)}} for n in range(12)]})
    assert made.status_code == 201, made.text
    settle()
    notifications_mail()
    assert ada.orders.filter(state="running").count() == 12
    assert (ada.notifications.count(), len(mailbox.messages)) == (1, 1)


def test_a_thousand_notices_are_one_message(ada, mailbox):
    for number in range(1000):
        notify([ada], topic="idle", subject=f"Order {number} is idle")
    notifications_mail()
    (message,) = mailbox.messages
    assert message["Subject"] == "[Berth] Order 0 is idle, and 999 more"
    assert "There are 970 more" in message.get_content()


def test_each_channel_follows_its_own_preference(ada, mailbox):
    browser = signed_in(ada)
    browser.post("/notifications/preferences/", {"portal": ["idle"], "email": ["budget"]})
    for topic in ("idle", "budget", "started"):
        notify([User.objects.get(pk=ada.pk)], topic=topic, subject=f"About {topic}")
    notifications_mail()
    assert [message["Subject"] for message in mailbox.messages] == ["[Berth] About budget"]
    page = browser.get("/notifications/")
    assert [shown.subject for shown in page.context["page"]] == ["About idle"]
    assert page.context["unread_notifications"]() == 1


def test_a_refused_message_is_retried_and_holds_up_nobody(clock, ada, mailbox):
    mailbox.refused = {ADA}
    notify([ada, make_user("bea", email="bea@example.org")], topic="idle", subject="Idle")
    notifications_mail()
    assert [message["To"] for message in mailbox.messages] == ["bea@example.org"]
    mailbox.refused = set()
    clock.shift(301)
    notifications_mail()
    assert len(mailbox.to(ADA)) == 1


def test_it_gives_up_after_a_day(clock, ada, mailbox):
    notify([ada], topic="idle", subject="Idle")
    clock.shift(25 * 3600)
    notifications_mail()
    assert not mailbox.messages
    assert Notification.objects.get(user=ada).mail_due_at is None


def test_a_line_break_in_a_subject_adds_no_header(ada, mailbox):
    notify([ada], topic="idle", subject="Idle\r\nBcc: other@example.org")
    notifications_mail()
    assert mailbox.messages[0]["Bcc"] is None


def test_an_invitation_is_mailed_and_not_shown_to_the_inviter(halls, mailbox):
    body = {"tenant": "research/language", "email": "New@Example.org"}
    assert rest(halls.language_dev).post("/api/v1/invitations/", body).json()["link"] is None
    guest = Client()
    guest.post(link_in(mailbox.to("new@example.org")[0]), {"password": "a new long phrase"})
    assert "research/language" in guest.get("/projects/").text


def test_a_reset_link_gives_a_prepared_account_its_first_password(ada, mailbox):
    guest = Client()
    reset(guest, ADA)
    form = guest.get(link_in(mailbox.to(ADA)[0])).url
    guest.post(form, {"password1": "a new long phrase", "password2": "a new long phrase"})
    assert User.objects.get(pk=ada.pk).check_password("a new long phrase")


@pytest.mark.parametrize(
    ("url", "port", "tls", "ssl"),
    [("smtp://", 25, False, False), ("smtp+tls://", 587, True, False), ("smtp+ssl://", 465, False, True)],
)
def test_the_url_chooses_port_and_encryption(configure, settings, url, port, tls, ssl):
    configure(BERTH_EMAIL_URL=f"{url}me%40example.org:p%2Fw@mail.invalid")
    assert (port, tls, ssl) == (settings.EMAIL_PORT, settings.EMAIL_USE_TLS, settings.EMAIL_USE_SSL)
    assert (settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD) == ("me@example.org", "p/w")


def test_a_saved_report_arrives_once_with_its_table(ada, halls, mailbox, clock):
    run(halls, clock, HOUR, cost_tags={"grant": "é, =1"})
    saved = SavedReport(user=ada, slug="grants", by="tag:grant", period="last-week", mail="weekly")
    report_save(actor=ada, report=saved)
    for minute, refused in ((0, {ADA}), (20, set()), (40, set())):
        mailbox.refused = refused
        clock.move_to(utc(2027, 3, 8, 6, minute), tick=False)
        reports_mail()
    (mail,) = mailbox.to(ADA)
    (table,) = mail.iter_attachments()
    assert "é, =1: 3.60 USD" in mail.get_body().get_content()
    assert table.get_content().splitlines()[1].startswith('2027-03-01,2027-03-07,"é, =1",3.60,')
