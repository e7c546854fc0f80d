import pytest
from django.core.management import CommandError, call_command
from django.db.migrations.executor import MigrationExecutor


@pytest.mark.parametrize(
    "command",
    ["verify", "kubernetes_check hall", "export", "token ada", "join_token hall", "reencrypt", "trace nodes"],
)
def test_a_command_that_reads_the_database_asks_for_a_migration_first(db, monkeypatch, command):
    monkeypatch.setattr(MigrationExecutor, "migration_plan", lambda *_: ["one that is due"])
    with pytest.raises(CommandError, match="Run `berth migrate` first"):
        call_command(*command.split())
