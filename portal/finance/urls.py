"""The routes of prices, commitments, budgets and chargeback."""

from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from portal.finance.api import books as books_api
from portal.finance.api import charges as charges_api
from portal.finance.api import contracts as contracts_api
from portal.finance.api.suspensions import Suspension
from portal.finance.pages import (
    books,
    budgets,
    bundles,
    commitments,
    cost_centres,
    credits,
    prices,
    suspensions,
)

pages: list[URLPattern | URLResolver] = [
    path("finance/", books.finance, name="finance"),
    path("finance/<period>/close/", books.close, name="month-close"),
    path("finance/credit/", credits.new, name="credit"),
    path("finance/charge/", credits.new_charge, name="charge"),
    path("finance/suspensions/", suspensions.suspensions, name="suspensions"),
    path("finance/suspensions/<slug:slug>/lift/", suspensions.lift, name="suspension-lift"),
    path("finance/credits/", credits.credits, name="credits"),
    path("finance/credits/<int:pk>/reverse/", credits.undo, name="credit-reverse"),
    path("chargeback/<period>/<name>.csv", books.export, name="export"),
    path("statements/<period>/<slug:slug>/", books.statement, name="statement"),
    path("costs/ledger/", books.ledger, name="ledger"),
    path("prices/", prices.prices, name="prices"),
    path("prices/new/", prices.new, name="price-new"),
    path("prices/discount/", prices.new_discount, name="discount-new"),
    path("prices/<int:pk>/withdraw/", prices.withdraw, name="price-withdraw"),
    path("commitments/bundles/new/", bundles.sell, name="bundle-new"),
    path("commitments/", commitments.commitments, name="commitments"),
    path("commitments/new/", commitments.new, name="commitment-new"),
    path("commitments/sell/", commitments.sell, name="commitment-sell"),
    path("commitments/<int:pk>/", commitments.detail, name="commitment"),
    path("projects/<slug:organisation>/<slug:slug>/cost-centre/", cost_centres.edit, name="cost-centre"),
    path("budgets/", budgets.budgets, name="budgets"),
    path("budgets/new/", budgets.edit, name="budget-new"),
    path("budgets/<int:pk>/", budgets.edit, name="budget"),
    path("budgets/<int:pk>/top-ups/", budgets.top_ups, name="budget-top-ups"),
    path("budgets/top-ups/<int:pk>/delete/", budgets.take_back, name="budget-top-up-delete"),
    path("budgets/<int:pk>/delete/", budgets.delete, name="budget-delete"),
]

router = SimpleRouter()
router.register("prices", contracts_api.Prices, basename="api-price")
router.register("commitments", contracts_api.Commitments, basename="api-commitment")
router.register("bundles", contracts_api.Bundles, basename="api-bundle")
router.register("budgets", contracts_api.Budgets, basename="api-budget")

api: list[URLPattern | URLResolver] = [
    path("chargeback/<period>/<name>.csv", books_api.Export.as_view(), name="api-export"),
    path("chargeback/<period>/close/", books_api.Close.as_view(), name="api-month-close"),
    path("statements/", books_api.Statements.as_view(), name="api-statements"),
    path("credits/", books_api.Credits.as_view(), name="api-credits"),
    path("credits/preview/", books_api.CreditPreview.as_view(), name="api-credit-preview"),
    path("credits/<int:pk>/reverse/", books_api.CreditReversal.as_view(), name="api-credit-reverse"),
    path("charges/", charges_api.Charges.as_view(), name="api-charges"),
    path("charges/preview/", charges_api.ChargePreview.as_view(), name="api-charge-preview"),
    path("charges/<int:pk>/reverse/", charges_api.ChargeReversal.as_view(), name="api-charge-reverse"),
    path("organisations/<slug:slug>/suspension/", Suspension.as_view(), name="api-suspension"),
    path("usage/", books_api.Usage.as_view(), name="api-usage"),
    *router.urls,
]
