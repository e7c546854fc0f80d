import base64
import json

import jsonschema
import pytest
import yaml
from django.db import connection, transaction

from accounts.groups import roles_follow_groups
from accounts.models import AuditEvent, Organisation, User
from accounts.service_accounts import service_account_create
from portal.demo.seed import ESTATE
from portal.estate.describe import ENTRIES
from portal.estate.export import estate_export, json_schema
from portal.estate.problems import EstateError
from scheduling.models import Node, Pool
from scheduling.models.hosts import Machine

KUBECONFIG = """
current-context: one
contexts: [{name: one, context: {cluster: c, user: u}}, {name: two, context: {cluster: c, user: other}}]
clusters: [{name: c, cluster: {server: "https://cluster.invalid", certificate-authority: ca.crt}}]
users: [{name: u, user: {token: s3cret-token}}, {name: other, user: {token: unrelated-token}}]
"""
REAL_POOLS = """
sign_in: {require_totp: staff, groups: [{group: sre, role: operator}]}
sites: [{slug: dc, country: DE}]
pools:
  - slug: cluster
    site: dc
    backend: kubernetes
    kubeconfig: kube/config
    options: {bind_timeout_s: 30, node_selector: {gpu: "true"}}
    telemetry: {prometheus: "https://metrics.invalid", token_file: secret}
    autoscaling: {max_nodes: 4, gpu_model: L4, cpus: 8, memory_gib: 32, namespace: fleet,
                  machine_deployment: workers, kubeconfig: kube/config}
  - slug: metal
    site: dc
    backend: baremetal
    nodes:
      - name: m-[1-2]
        gpus: 2
        gpu_model: L4
        cpus: 8
        memory_gib: 0.5
        redfish: {url: "https://{name}.invalid/redfish/v1/Systems/1", username: admin, password_file: secret}
"""


@pytest.fixture
def credentials(tmp_path):
    (tmp_path / "kube").mkdir()
    (tmp_path / "kube" / "config").write_text(KUBECONFIG)
    (tmp_path / "kube" / "ca.crt").write_text("a certificate")
    (tmp_path / "secret").write_text("s3cret-word\n")


@pytest.fixture
def everything(credentials):
    return [ESTATE.read_text().replace("$starts", "2026-01-01").replace("$ends", "2040-01-01"), REAL_POOLS]


def test_export_apply_and_export_give_the_same_file(apply, everything):
    with transaction.atomic():
        for text in everything:
            apply(text)
        Node.objects.filter(name="b-03").update(cordoned=True)
        exported = estate_export()
        assert apply(exported) == []
        transaction.set_rollback(True)
    assert not Pool.objects.exists()

    apply(exported)

    assert estate_export() == exported
    assert Node.objects.get(cordoned=True).name == "b-03"
    jsonschema.validate(yaml.safe_load(exported), json_schema())


def test_the_schema_catches_a_slip():
    with pytest.raises(jsonschema.ValidationError, match="contry"):
        jsonschema.validate({"sites": [{"slug": "a", "contry": "DE"}]}, json_schema())


def test_every_field_that_an_operator_sets_has_a_key():
    elsewhere = {
        **dict.fromkeys(
            ("rate", "starts_at", "ends_at", "valid_from", "memory_mib", "redfish_url"), "renamed"
        ),
        **dict.fromkeys(("password", "token"), "from a file"),
        **dict.fromkeys(
            ("id", "organisation", "organisations", "project", "pool", "node", "user"), "by nesting"
        ),
        **dict.fromkeys(("currency", "time_zone"), "at the top"),
        **dict.fromkeys(("health", "health_reason"), "reported"),
    }
    for model, entry in ENTRIES.items():
        if model._meta.model_name != "user":
            fields = {
                field.name for field in (*model._meta.fields, *model._meta.many_to_many) if field.editable
            }
            assert fields - elsewhere.keys() <= entry.model_fields.keys(), model


def test_credentials_are_stored_whole_and_encrypted_and_are_never_shown(apply, credentials):
    printed = apply(REAL_POOLS)

    stored = Pool.objects.get(slug="cluster").kubeconfig
    assert base64.b64encode(b"a certificate").decode() in stored
    assert "s3cret-token" in stored
    assert "unrelated-token" not in stored
    assert Machine.objects.get(redfish_url__contains="m-2.invalid").password == "s3cret-word"
    with connection.cursor() as cursor:
        cursor.execute("SELECT kubeconfig FROM scheduling_pool")
        raw = cursor.fetchall()
    audited = list(AuditEvent.objects.values_list("before", "after"))
    assert "s3cret" not in json.dumps([printed, raw, audited, estate_export()])


def test_a_new_credential_is_a_change_and_an_export_keeps_it(apply, credentials, tmp_path):
    apply(REAL_POOLS)
    assert apply(REAL_POOLS) == []
    (tmp_path / "kube" / "config").write_text(KUBECONFIG.replace("s3cret", "fresh"))
    (tmp_path / "secret").write_text("fresh")

    assert [line.endswith("withheld -> replaced") for line in apply(REAL_POOLS)] == [True] * 5
    apply(estate_export())
    assert "fresh-token" in Pool.objects.get(slug="cluster").kubeconfig
    assert Machine.objects.first().password == "fresh"


def test_a_broken_kubeconfig_is_not_quoted(apply, credentials, tmp_path):
    (tmp_path / "kube" / "config").write_text("users: [{token: s3cret")

    with pytest.raises(
        EstateError, match=r"line 8, pools\[0\].kubeconfig: This is not a kubeconfig"
    ) as refusal:
        apply(REAL_POOLS)
    assert "s3cret" not in refusal.value.message


def test_a_bare_metal_node_takes_no_work_before_its_agent_reports(apply, credentials):
    apply(REAL_POOLS)

    assert all(node.closed for node in Node.objects.all())


def test_an_export_leaves_out_what_others_manage(apply, example):
    apply(example)
    lab, operator = Organisation.objects.get(), User.objects.get(username="operator")
    account = service_account_create(actor=operator, tenant=lab, name="pipeline", role="member")
    apply("sign_in: {groups: [{group: books, role: finance}, {group: lab, role: viewer, organisation: lab}]}")
    roles_follow_groups(user=operator, groups=["books", "lab"])

    exported = yaml.safe_load(estate_export())

    assert account.user.username not in estate_export()
    assert {"username": "operator", "roles": ["operator"]} in exported["users"]
    assert "members" not in exported["organisations"][0]
    assert apply(estate_export()) == []
    assert User.objects.get(username="operator").is_finance


def test_ended_and_undecided_commitments_come_through(apply, example, clock):
    with transaction.atomic():
        apply(example.replace("2040-01-01", "2027-06-01"))
        wish = "slug: wish, site: oslo, gpu_model: H100-80GB, gpus: 8, per_gpu_hour: 2, state: requested"
        apply(
            f"organisations: [{{slug: lab, commitments: [{{{wish}, starts: 2028-01-01, ends: 2029-01-01}}]}}]"
        )
        clock.shift(200 * 86400)
        exported = estate_export()
        transaction.set_rollback(True)

    apply(exported)

    assert estate_export() == exported
    assert "state: requested" in exported
