"""The models of contracts, meters, the ledger and the billing settings."""

from billing.models.contracts import Budget, Bundle, BundleBalance, Commitment, CommitmentState, TopUp
from billing.models.ledger import Charge, ClosedMonth, Item, LedgerLine, Statement
from billing.models.meters import Meter
from billing.models.settings import BillingSettings, Repricing, TaskStatus
from billing.models.totals import MonthTotal, TermTotal
from billing.models.waivers import Waiver
