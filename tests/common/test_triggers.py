import pytest
from django.apps import apps
from django.db import connection, models

from common.triggers import triggers_of

BOOKS = ("billing_ledgerline", "billing_item", "billing_closedmonth", "billing_statement")
ESTATE = ("scheduling_node", "scheduling_device", "scheduling_nodegroup")


def triggers_wanted():
    both = {(table, f"{table}_no_{verb}") for table in BOOKS for verb in ("update", "delete")}
    both |= {("billing_ledgerline", f"billing_ledgerline_{name}") for name in ("in_open_month", "totalled")}
    if connection.vendor == "postgresql":
        return {
            *both,
            *((table, f"{table}_no_truncate") for table in BOOKS),
            *((table, "change_noted") for table in ESTATE),
            ("scheduling_allocation", "allocation_fits"),
        }
    return {
        *both,
        *((table, f"{table}_{verb}_noted") for table in ESTATE for verb in ("insert", "update", "delete")),
        *(("scheduling_allocation", f"allocation_fits_{verb}") for verb in ("insert", "update")),
        *(("scheduling_helddevice", f"holds_never_overlap_{verb}") for verb in ("insert", "update")),
    }


def trigger_names():
    return {(trigger.table, trigger.name) for trigger in triggers_of(connection)}


def test_every_trigger_is_there_after_all_migrations(db):
    assert trigger_names() == triggers_wanted()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("label", ["scheduling.Allocation", "scheduling.EstateChange", "billing.MonthTotal"])
def test_a_new_column_keeps_the_triggers_on_its_table_and_those_that_name_it(label):
    model, field = apps.get_model(label), models.IntegerField(default=0)
    field.set_attributes_from_name("added")
    field.model = model

    with connection.schema_editor() as editor:
        editor.add_field(model, field)
        kept = trigger_names()
        editor.remove_field(model, field)

    assert kept == triggers_wanted()
