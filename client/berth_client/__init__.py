"""The SDK for a Berth portal."""

from berth_client.chains import Chain, ChainQuote, ChainStep, ChainSummary, StepQuote
from berth_client.client import Client
from berth_client.errors import BerthError, RefusedError, UnreachableError, WaitTimeoutError
from berth_client.finance import Budget
from berth_client.inside import Completed
from berth_client.logs import LogBatch, LogLine
from berth_client.models import (
    Cost,
    Costs,
    Download,
    Explanation,
    Extension,
    Figures,
    ModelQuote,
    Offer,
    Order,
    Outlook,
    Progress,
    Quota,
    Quote,
    Reason,
    Reservation,
    Result,
    Results,
    SavedReport,
    Secret,
    Storage,
    Upload,
    User,
    Window,
)
from berth_client.named_services import Endpoint, NamedService, ServiceKey
from berth_client.projects import Project
from berth_client.requests import HoldFields, OrderFields, ScheduleFields, StepFields, Variant
from berth_client.schedules import Schedule, ScheduleRun, Template

__all__ = [
    "BerthError",
    "Budget",
    "Chain",
    "ChainQuote",
    "ChainStep",
    "ChainSummary",
    "Client",
    "Completed",
    "Cost",
    "Costs",
    "Download",
    "Endpoint",
    "Explanation",
    "Extension",
    "Figures",
    "HoldFields",
    "LogBatch",
    "LogLine",
    "ModelQuote",
    "NamedService",
    "Offer",
    "Order",
    "OrderFields",
    "Outlook",
    "Progress",
    "Project",
    "Quota",
    "Quote",
    "Reason",
    "RefusedError",
    "Reservation",
    "Result",
    "Results",
    "SavedReport",
    "Schedule",
    "ScheduleFields",
    "ScheduleRun",
    "Secret",
    "ServiceKey",
    "StepFields",
    "StepQuote",
    "Storage",
    "Template",
    "UnreachableError",
    "Upload",
    "User",
    "Variant",
    "WaitTimeoutError",
    "Window",
]
