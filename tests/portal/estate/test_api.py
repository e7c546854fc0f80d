from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from accounts.models import AuditEvent
from catalogue.models import Site

ESTATE = "/api/v1/estate/"
NEW_SITE = "sites: [{slug: bergen, country: NO}]"


@pytest.fixture
def client_of(apply, example):
    apply(example)

    def client(user):
        printed = StringIO()
        call_command("token", user, stdout=printed)
        return Client(headers={"Authorization": f"Bearer {printed.getvalue().removesuffix(chr(10))}"})

    return client


def test_an_operator_tries_applies_and_exports(client_of):
    client = client_of("operator")
    change = {"action": "create", "kind": "site", "name": "bergen", "text": "+ site bergen"}

    tried = client.post(f"{ESTATE}?dry_run=true", NEW_SITE, "application/yaml")
    assert tried.json() == {"dry_run": True, "changes": [change], "notes": []}
    assert Site.objects.count() == 1

    assert client.post(ESTATE, NEW_SITE, "application/yaml").json()["changes"] == [change]
    assert AuditEvent.objects.first().actor == "operator"
    exported = client.get(ESTATE).content
    assert b"bergen" in exported
    assert client.post(ESTATE, exported, "application/yaml").json()["changes"] == []


def test_json_is_taken_too(client_of):
    client_of("operator").post(ESTATE, {"sites": [{"slug": "oslo", "name": "Oslo 🚀"}]}, "application/json")

    assert Site.objects.get().name == "Oslo 🚀"


def test_a_mistyped_dry_run_applies_nothing(client_of):
    assert (
        client_of("operator").post(f"{ESTATE}?dryrun=true", NEW_SITE, "application/yaml").status_code == 400
    )
    assert Site.objects.count() == 1


@pytest.mark.parametrize("keys", ["nodes_file: {}", "backend: kubernetes, kubeconfig: {}"])
def test_no_file_is_read_for_a_request(client_of, tmp_path, keys):
    (tmp_path / "file").write_text("name,gpus,gpu_model,cpus,memory_mib\nx,0,,1,1\n")
    body = f"pools: [{{slug: training, {keys.format(tmp_path / 'file')}}}]"

    answer = client_of("operator").post(ESTATE, body, "application/yaml")

    assert (answer.status_code, answer.json()["code"]) == (400, "invalid_estate")
    assert "not over REST" in answer.json()["problems"][0]["message"]


def test_only_operators_reach_the_estate(client_of, client):
    for caller, status in ((client_of("models-dev"), 403), (client, 401)):
        assert caller.get(ESTATE).status_code == status
        assert caller.post(ESTATE, NEW_SITE, "application/yaml").status_code == status
    assert "pools" in client.get(f"{ESTATE}schema/").json()["properties"]


def test_no_token_for_an_unknown_user(client_of):
    with pytest.raises(CommandError, match=r"no active user 'operater'. Did you mean operator"):
        client_of("operater")
