from accounts.models.base import Action, Singleton, TenantQuerySet
from accounts.models.records import AuditEvent, Notification
from accounts.models.tenants import Membership, Organisation, Project, Role
from accounts.models.users import ApiToken, User

__all__ = [
    "Action",
    "ApiToken",
    "AuditEvent",
    "Membership",
    "Notification",
    "Organisation",
    "Project",
    "Role",
    "Singleton",
    "TenantQuerySet",
    "User",
]
