from scheduling.models import Secret
from scheduling.quotes.keeping import ProcessCopy
from scheduling.quotes.shares import shares_for
from tests.builders import make_user, settle
from tests.portal.callers import signed_in

PROJECT = "/projects/research/vision/"
SECRET = {"type": "variable", "variable-name": "HF_TOKEN", "variable-value": "very-private"}


def test_the_catalogue_shows_prices_and_free_cards_within_residency(member, halls):
    settle(halls.order(gpu_model="H100-80GB", gpus=4))
    page = member.get("/catalogue/").text
    assert "3.60" in page
    assert "20 of 32" in page
    clinic = signed_in(halls.imaging_dev).get("/catalogue/", {"organisation": "research"}).text
    assert "Hall A" in clinic
    assert "Hall B" not in clinic
    assert "Notebook" not in clinic


def test_a_secret_is_stored_and_never_sent_back(member, halls):
    refused = member.post(PROJECT, SECRET | {"variable-name": "not a name"})
    stored = member.post(PROJECT, SECRET, follow=True)
    assert refused.context["forms"]["variable"].errors.keys() == {"name"}
    assert "HF_TOKEN" in stored.text
    assert "very-private" not in refused.text + stored.text
    url = f"/secrets/{Secret.objects.get().pk}/delete/"
    outsider = signed_in(halls.language_dev)
    assert (outsider.get(PROJECT).status_code, outsider.post(PROJECT, SECRET).status_code) == (404, 404)
    assert outsider.post(url).status_code == 404
    signed_in(make_user("viewer", halls.vision, "viewer")).post(url)
    assert Secret.objects.get().value == "very-private"
    member.post(url)
    assert not Secret.objects.exists()


def test_the_share_table_ranks_the_heavier_user_lower_and_names_no_other_tenant(member, halls):
    settle(halls.order(gpus=8, replicas=2), halls.order(halls.language), halls.order(halls.imaging))
    rows = signed_in(halls.operator).get("/shares/").context["page"]
    factors = {str(row.project or row.organisation): row.share.factor for row in rows}
    assert factors["research/vision"] < factors["research/language"]
    assert factors["research"] < factors["clinic"]
    page = member.get("/shares/").text
    assert "vision" in page
    assert "Clinic" not in page
    assert "language" not in page


def test_someone_in_no_project_is_told_what_to_do(db):
    newcomer = signed_in(make_user("newcomer"))
    for url in ("/", "/catalogue/", "/projects/", "/shares/"):
        assert "admin" in newcomer.get(url).text.partition('class="empty')[2]


def test_a_large_estate_has_the_same_share_table_from_its_forecast(clock, halls, monkeypatch):
    settle(halls.order(gpus=8, replicas=2), halls.order(halls.language))
    clock.shift(3600)
    direct = shares_for(halls.operator)
    monkeypatch.setattr("scheduling.quotes.keeping.SMALL_ESTATE", 0)
    monkeypatch.setattr(ProcessCopy, "kept", None)
    assert shares_for(halls.operator) == direct
