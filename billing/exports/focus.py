"""FOCUS 1.2: a row for each ledger line, the purchases of commitments, and the statement's rounding."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from billing.exports.cells import END, PLAIN, Dialect, timestamp
from billing.models import Charge, Item
from billing.summary import Books
from billing.units import UNITS
from catalogue.models import Measure, Plan
from catalogue.money import divide

# Columns that lines with the same item share.
SHARED = """BillingAccountId BillingAccountName BillingAccountType BillingCurrency BillingPeriodStart
BillingPeriodEnd ChargeCategory ChargeDescription ChargeFrequency CommitmentDiscountId CommitmentDiscountName
CommitmentDiscountType CommitmentDiscountCategory CommitmentDiscountStatus CommitmentDiscountUnit
CapacityReservationStatus ConsumedUnit ContractedUnitPrice InvoiceId InvoiceIssuerName ListUnitPrice
PricingCategory PricingCurrency PricingCurrencyContractedUnitPrice PricingCurrencyListUnitPrice PricingUnit
ProviderName PublisherName RegionId RegionName ResourceName ResourceType ServiceCategory ServiceSubcategory
ServiceName SkuId SkuMeter SkuPriceId SkuPriceDetails SubAccountId SubAccountName SubAccountType x_CostCenter
x_Service x_Plan x_GpuModel x_BurstPool"""
OWN = """BilledCost EffectiveCost PricingCurrencyEffectiveCost ListCost ContractedCost PricingQuantity
ConsumedQuantity CommitmentDiscountQuantity ChargePeriodStart ChargePeriodEnd ChargeClass ResourceId
CapacityReservationId Tags"""
LINKS = "x_LedgerLine x_CorrectsLine x_Placement"

PLACES = 9
COMPUTE = ("Compute", "Other (Compute)")
# A ServiceName keeps one category, so what is not compute has a name of its own.
SERVICES: dict[str, tuple[str, str, str]] = {
    Measure.STORAGE: ("Storage", "Block Storage", "Storage"),
    Measure.NETWORK: ("Networking", "Network Connectivity", "Private networks"),
    Measure.EGRESS: ("Networking", "Other (Networking)", "Network egress"),
    "": ("Other", "Other (Other)", "Credits and rounding"),
}
HOLD_STATUS: dict[str, str] = {Charge.HOLD_USED: "Used", Charge.HOLD_UNUSED: "Unused"}
UNUSED = (Charge.COMMITMENT_UNUSED, Charge.BUNDLE_EXPIRED)


class Shape(NamedTuple):
    """How the rows of one item and category are written."""

    cells: str
    steps: int
    list_rate: int
    agreed_rate: int
    is_billed: bool
    is_consumed: bool
    is_discounted: bool
    is_held: bool
    resource: str
    names_user: bool


def _account_cells(books: Books, item: Item) -> dict[str, str]:
    terms, statement = books.terms, books.statements.get(item.organisation_id)
    return {
        "BillingAccountId": f"organisation-{item.organisation_id}",
        "BillingAccountName": item.organisation_name,
        "BillingAccountType": "Organisation",
        "BillingPeriodStart": timestamp(books.month.start_s(terms.zone)),
        "BillingPeriodEnd": timestamp(books.month.end_s(terms.zone)),
        "InvoiceId": statement.number if statement else "",
        "SubAccountId": f"project-{item.project_id}" if item.project_id else "",
        "SubAccountName": item.project_path,
        "SubAccountType": "Project" if item.project_id else "",
        "RegionId": item.site,
        "RegionName": item.site_name,
        "x_CostCenter": item.cost_centre,
        "x_Service": item.service,
        "x_Plan": item.plan,
        "x_GpuModel": item.gpu_model,
        "x_BurstPool": item.burst_pool,
        **dict.fromkeys(("BillingCurrency", "PricingCurrency"), terms.currency),
        **dict.fromkeys(("InvoiceIssuerName", "ProviderName", "PublisherName"), terms.provider),
    }


def _price_cells(item: Item, category: str) -> dict[str, str]:
    sku = "/".join(filter(None, [item.meter, item.gpu_model, item.mig_profile]))
    is_drawn = category == "Usage" and item.contract
    return {
        "ChargeDescription": ", ".join(filter(None, [item.service_name, sku, item.plan, item.contract])),
        "PricingCategory": "Committed"
        if is_drawn
        else "Dynamic"
        if item.plan == Plan.PREEMPTIBLE
        else "Standard",
        "PricingUnit": UNITS[item.meter].name,
        "SkuId": sku,
        "SkuMeter": Measure(item.meter).label,
        "SkuPriceId": f"{sku}/{item.plan}/{PLAIN.number(item.list_rate)}",
        "SkuPriceDetails": json.dumps({"GpuCount": 1}) if item.gpu_model else "",
        **dict.fromkeys(("ListUnitPrice", "PricingCurrencyListUnitPrice"), PLAIN.number(item.list_rate)),
        **dict.fromkeys(
            ("ContractedUnitPrice", "PricingCurrencyContractedUnitPrice"), PLAIN.number(item.agreed_rate)
        ),
    }


def _shape(books: Books, item: Item, category: str, **overrides: str) -> Shape:
    is_priced, is_usage = category in ("Usage", "Purchase"), category == "Usage"
    is_discounted = is_priced and bool(item.contract)
    is_consumed = is_usage and item.charge not in UNUSED
    is_held = is_usage and item.charge in HOLD_STATUS
    service = SERVICES.get(item.meter if is_priced else "", (*COMPUTE, item.service_name))
    cells = _account_cells(books, item)
    cells |= dict(zip(("ServiceCategory", "ServiceSubcategory", "ServiceName"), service, strict=True))
    cells |= {
        "ChargeCategory": category,
        "ChargeFrequency": "Usage-Based" if is_usage else "One-Time",
        "ChargeDescription": "Credit" if category == "Credit" else "Rounding to the statement's cents",
        "ConsumedUnit": UNITS[item.meter].name if is_consumed else "",
        "CapacityReservationStatus": HOLD_STATUS[item.charge] if is_held else "",
        "ResourceType": "Reservation" if is_held else "Order" if is_consumed else "",
    }
    cells |= overrides
    if is_priced:
        cells |= _price_cells(item, category)
    resource = ""
    if is_discounted:
        kind = "Bundle" if item.bundle_id else "Commitment"
        contract_id = f"{kind.lower()}-{item.bundle_id or item.commitment_id}"
        cells |= {
            "CommitmentDiscountId": contract_id,
            "CommitmentDiscountName": item.contract,
            "CommitmentDiscountType": kind,
            "CommitmentDiscountCategory": "Usage",
            "CommitmentDiscountStatus": "Used" if is_consumed else "Unused" if is_usage else "",
            "CommitmentDiscountUnit": UNITS[item.meter].name,
        }
        if not is_consumed:
            resource = contract_id
            cells |= {"ResourceType": kind, "ResourceName": item.contract}
        if not is_usage and item.commitment_id:
            cells |= {"ChargeFrequency": "Recurring", "ServiceName": "Commitments"}
            cells["ChargeDescription"] = f"Commitment {item.contract}, {item.gpu_model}"
    return Shape(
        cells=PLAIN.texts(*(cells.get(column, "") for column in SHARED.split())),
        steps=UNITS[item.meter].steps if is_priced else 0,
        list_rate=item.list_rate,
        agreed_rate=item.agreed_rate,
        is_billed=not (is_usage and is_discounted),
        is_consumed=is_consumed,
        is_discounted=is_discounted,
        is_held=is_held,
        resource=resource,
        names_user=books.names_users,
    )


_text = lru_cache(maxsize=16384)(PLAIN.text)
_number = PLAIN.number


def _row(shape: Shape, line: tuple[Any, ...]) -> str:
    (
        pk,
        _,
        quantity,
        amount,
        effective,
        start_s,
        end_s,
        is_late,
        order,
        run,
        reservation,
        cause,
        tags,
        user,
    ) = line
    paid, effective_cost = amount if shape.is_billed else 0, _number(effective)
    billed = effective_cost if paid == effective else _number(paid)
    if shape.steps:
        units = divide(quantity * 10**PLACES, shape.steps)
        priced = _number(units, PLACES)
        # Exactly price times quantity, as both are printed.
        listed = _number(shape.list_rate * units, PLACES + 6)
        agreed = (
            listed if shape.list_rate == shape.agreed_rate else _number(shape.agreed_rate * units, PLACES + 6)
        )
    else:
        priced, listed, agreed = "", billed, billed
    held = f"reservation-{reservation}" if shape.is_held else ""
    resource = shape.resource or held or (f"order-{order}" if shape.is_consumed else "")
    return (
        f"{billed},{effective_cost},{effective_cost},{listed},{agreed},{priced},"
        f"{priced if shape.is_consumed else ''},{priced if shape.is_discounted else ''},"
        f"{timestamp(start_s)},{timestamp(end_s)},{'Correction' if is_late else ''},{resource},{held},"
        f"{tags and _text(tags)},{shape.cells},{pk or ''},{cause or ''},{run or ''}"
        f"{',' + _text(user) if shape.names_user else ''}{END}"
    )


def focus_csv(books: Books, dialect: Dialect = PLAIN) -> Iterator[str]:
    """The standard fixes separators and numbers, so a dialect adds only its byte order mark."""

    def shape_of(item: Item) -> Shape:
        if item.charge == Charge.ONE_OFF:  # validators expect a Purchase to be spread over later usage
            return _shape(
                books, item, "Adjustment", ServiceName="One-off charges", ChargeDescription=item.service_name
            )
        categories: dict[str, str] = {Charge.CREDIT: "Credit", Charge.BUNDLE_BOUGHT: "Purchase"}
        return _shape(books, item, categories.get(item.charge, "Usage"))

    user = "x_User" if books.names_users else ""
    yield dialect.byte_order_mark + PLAIN.header(f"{OWN} {SHARED} {LINKS} {user}".split())
    # Only a correction of a closed month may be negative. A line reversed within its month is left out.
    reversals = books.lines.filter(is_reversal=True, cause__period=books.month)
    void = {pk for pair in reversals.values_list("pk", "cause").iterator() for pk in pair}
    for chunk in books.chunks(
        shape_of,
        *("quantity", "amount", "effective", "start_s", "end_s", "is_late"),
        *("order_id", "placement_id", "reservation_id", "cause", "tags", "user"),
    ):
        yield "".join([_row(shape, line) for shape, line in chunk if line[0] not in void])
    yield from _statement_rows(books)


def _statement_rows(books: Books) -> Iterator[str]:
    month = (books.month.start_s(books.terms.zone), books.month.end_s(books.terms.zone))

    def write(item: Item, category: str, amounts: tuple[int, int, int], is_late: bool) -> str:
        line = (None, item.pk, *amounts, *month, is_late, None, None, None, None, "", "")
        return _row(_shape(books, item, category), line)

    for row in books.rows:
        for item, quantity, amount in row.parts:
            if item.commitment_id and (quantity or amount):
                yield write(item, "Purchase", (quantity, amount, 0), row.key.is_late)
        if rounding := row.amount - row.exact:
            yield write(row.item, "Adjustment", (0, rounding, rounding), row.key.is_late)
