import pytest

from accounts.models import Membership, User
from scheduling.models import SavedReport
from scheduling.reports import mailing
from scheduling.reports.mailing import reports_mail
from scheduling.reports.saved import report_save
from tests.billing.books import HOUR, run, set_terms, utc
from tests.builders import make_user

MONDAY = utc(2027, 3, 8, 6)


@pytest.fixture
def head(clock, halls, settings):
    settings.EMAIL_HOST = "mail.invalid"
    user = make_user("head", halls.vision, email="head@example.org")
    Membership.objects.create(user=user, organisation=halls.research, project=halls.language)
    run(halls, clock, HOUR)
    run(halls, clock, 2 * HOUR, project=halls.language)
    run(halls, clock, HOUR, project=halls.imaging)
    return user


def save(user, **fields):
    report = SavedReport(user=user, **{"slug": "weekly", "period": "last-week", "mail": "weekly", **fields})
    report_save(actor=user, report=report)
    return report


def mail_at(clock, moment):
    clock.move_to(moment, tick=False)
    reports_mail()


def test_it_is_sent_once_when_due_with_its_table(head, clock, mailoutbox):
    set_terms(time_zone="Europe/Berlin")
    save(head)
    mail_at(clock, utc(2027, 3, 8, 4, 59))
    assert mailoutbox == []
    for minute in (0, 30):
        mail_at(clock, utc(2027, 3, 8, 5, minute))
    (mail,) = mailoutbox
    ((name, table, _),) = mail.attachments
    assert (mail.to, mail.subject) == ([head.email], "[Berth] Report weekly: 1 Mar 2027 to 7 Mar 2027")
    assert "In all: 3,063.60 USD" in mail.body  # with 159 hours of the commitment, which were not yet metered
    assert (name, table.count("\n")) == ("berth-weekly-2027-03-01-to-2027-03-07.csv", 3)
    assert "clinic" not in mail.body + table


def test_this_month_is_the_one_that_has_just_ended(head, clock, mailoutbox):
    save(head, period="this-month", mail="monthly")
    for moment in (MONDAY, utc(2027, 4, 1, 6)):
        mail_at(clock, moment)
    assert [mail.subject for mail in mailoutbox] == ["[Berth] Report weekly: March 2027"]


def test_it_shows_what_its_reader_may_see_when_it_is_sent(head, halls, clock, mailoutbox):
    save(head)
    save(head, slug="language", owner="research/language")
    head.memberships.filter(project=halls.language).delete()

    mail_at(clock, MONDAY)

    (mail,) = mailoutbox
    assert "research/vision: 3.60 USD" in mail.body
    assert "language" not in mail.body + mail.attachments[0][1]
    told = head.notifications.get(topic="report")
    assert told.body == "You can no longer see research/language."
    User.objects.filter(pk=head.pk).update(is_active=False)
    mail_at(clock, utc(2027, 3, 15, 6))
    assert len(mailoutbox) == 1


def test_a_mail_that_no_server_took_is_made_afresh_later(head, halls, clock, mailoutbox, monkeypatch):
    save(head)
    with monkeypatch.context() as patch:
        patch.setattr(mailing, "mail_send", lambda **_: False)
        mail_at(clock, MONDAY)
    head.memberships.filter(project=halls.language).delete()
    mail_at(clock, utc(2027, 3, 8, 6, 5))
    assert mailoutbox == []
    mail_at(clock, utc(2027, 3, 8, 6, 15))
    assert "In all: 3.60 USD" in mailoutbox[0].body


def test_without_mail_it_is_a_notification_with_a_link_and_no_figures(head, clock, settings, mailoutbox):
    settings.EMAIL_HOST = ""
    save(head, by="user")
    mail_at(clock, MONDAY)
    told = head.notifications.get(topic="report")
    assert (told.link, told.body, mailoutbox) == ("/costs/?period=2027-03-01..2027-03-07&by=user", "", [])
