"""Django's settings, read from the environment variables that docs/deployment/settings.md lists."""

import re
from ipaddress import ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.conf import global_settings
from django.core.exceptions import ImproperlyConfigured

from common.storage import storage_setting
from portal.runtime import home
from portal.signin.settings import *  # noqa: F403
from portal.web import settings as web

django_stubs_ext.monkeypatch()
env = environ.Env()


def count_from_env(name: str, default: int) -> int:
    text = env(name, default="").strip() or str(default)
    if not (text.isdecimal() and len(text) < 10):
        raise ImproperlyConfigured(f"{name} is {text!r}. Give a whole number, such as {default}.")
    return int(text)


PACKAGE = Path(__file__).resolve().parent
# A wheel carries the templates and static files inside this package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

BERTH_HOME = home.prepare(Path(env("BERTH_HOME", default="") or "~/.berth").expanduser().resolve())
BERTH_PUBLIC_URL = env("BERTH_PUBLIC_URL", default="").rstrip("/")
BERTH_GATEWAY_DOMAIN = web.gateway_domain(env("BERTH_GATEWAY_DOMAIN", default=""), BERTH_PUBLIC_URL)
BERTH_INTERNAL_URL = env("BERTH_INTERNAL_URL", default="").rstrip("/")
BERTH_IMAGING_HOOK = env("BERTH_IMAGING_HOOK", default="")
BERTH_API_REQUESTS_PER_MINUTE = count_from_env("BERTH_API_REQUESTS_PER_MINUTE", default=12_000)
BERTH_METRICS_TOKEN = env("BERTH_METRICS_TOKEN", default="")
BERTH_KEEP_EVENTS_DAYS = count_from_env("BERTH_KEEP_EVENTS_DAYS", default=400)
BERTH_KEEP_NOTIFICATIONS_DAYS = count_from_env("BERTH_KEEP_NOTIFICATIONS_DAYS", default=90)
BERTH_KEEP_AUDIT_DAYS = count_from_env("BERTH_KEEP_AUDIT_DAYS", default=0)
BERTH_STORAGE_LIMIT_GIB = count_from_env("BERTH_STORAGE_LIMIT_GIB", default=100)
BERTH_LOG_LIMIT_MIB = count_from_env("BERTH_LOG_LIMIT_MIB", default=1024)
BERTH_RETENTION_DAYS = count_from_env("BERTH_RETENTION_DAYS", default=90)
BERTH_WEBHOOK_ALLOWED_NETWORKS = [
    ip_network(name.strip(), strict=False) for name in env.list("BERTH_WEBHOOK_ALLOWED_NETWORKS", default=[])
]
SECRET_KEY = env("BERTH_SECRET_KEY", default="") or home.generated_secret(BERTH_HOME)
SECRET_KEY_FALLBACKS = env.list("BERTH_OLD_SECRET_KEYS", default=[])
DEBUG = env.bool("BERTH_DEBUG", default=False)

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("BERTH_ALLOWED_HOSTS", default=[])]
if BERTH_PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(BERTH_PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [BERTH_PUBLIC_URL]
if BERTH_PUBLIC_URL.startswith("https://"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    # No other host can set a cookie that has such a name, not even an order's on a subdomain.
    SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "__Host-berth_session", "__Host-berth_csrf"
    SECURE_REDIRECT_EXEMPT = [r"^healthz(/web)?$", r"^metrics$"]
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    # Browsers' preload list takes whole domains for years, which is not one portal's decision.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]

INSTALLED_APPS = [
    "portal",
    "scheduling",
    "billing",
    "catalogue",
    "accounts",
    "portal.web.admin_site.BerthAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django.forms",
    "django_filters",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
]
MIDDLEWARE = [
    "portal.runtime.observability.logs.RequestIdMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "portal.runtime.outage.DatabaseOutageMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    *web.MIDDLEWARE,
    "portal.signin.middleware.TotpRequiredMiddleware",
    "portal.web.viewing.ViewingMiddleware",
]
ROOT_URLCONF = "portal.urls"
FORM_RENDERER = web.FORM_RENDERER
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                *web.CONTEXT_PROCESSORS,
            ],
            "builtins": ["portal.web.submissions"],
            "libraries": {**web.TAG_LIBRARIES, "fleet": "portal.fleet.tags"},
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
STORAGES = {
    **global_settings.STORAGES,
    "tenants": storage_setting(env("BERTH_STORAGE", default=""), BERTH_HOME),
}
WHITENOISE_USE_FINDERS = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {"default-src": ["'self'"], "img-src": ["'self'", "data:"], "frame-ancestors": ["'none'"]}
}
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * 1024 * 1024
REST_FRAMEWORK = web.REST_FRAMEWORK
SPECTACULAR_SETTINGS = web.SPECTACULAR_SETTINGS

DATABASES: dict[str, Any]
if env("DATABASE_URL", default=""):
    DATABASES = {"default": env.db("DATABASE_URL")}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": BERTH_HOME / "berth.sqlite3"}}
DATABASES["default"] |= {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["ENGINE"] = "common.sqlite3"
    DATABASES["default"]["OPTIONS"] = {
        # Writers take their turn at the start of a transaction, instead of failing in the middle of one.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        # Without recursive triggers, REPLACE INTO would slip past the ledger's guards.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA recursive_triggers=ON;",
    }
else:  # The driver would wait over two minutes for a host that is gone.
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
    # On a connection that was kept, it would wait a quarter of an hour.
    DATABASES["default"]["OPTIONS"].setdefault("tcp_user_timeout", 60_000)
    # They outlive a transaction, which a pooler such as PgBouncer does not allow. Forms' choices use them too.
    DATABASES["default"]["DISABLE_SERVER_SIDE_CURSORS"] = True
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False
FORMAT_MODULE_PATH = "portal.web.formats"

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "UserAttributeSimilarity")
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"

# Celery's manual writes CERT_REQUIRED, which the cache does not take. Both take `required`.
REDIS_URL = re.sub(
    r"(?<=ssl_cert_reqs=)CERT_(\w+)", lambda word: word[1].lower(), env("REDIS_URL", default="")
)
if REDIS_URL.lower().startswith("rediss://"):  # Celery alone would check no certificate
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": "required"}
CELERY_BROKER_URL = REDIS_URL or "filesystem://localhost//"
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any]
CACHES: dict[str, Any]
if REDIS_URL:
    CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_timeout": 5, "socket_connect_timeout": 2, "max_retries": 0}
    CACHES = {
        "default": {
            "BACKEND": "django.core.cache.backends.redis.RedisCache",
            "LOCATION": REDIS_URL,
            "VERSION": 2,  # the entries of version 1 are pickles
            "OPTIONS": {
                "serializer": "django.core.signing.JSONSerializer",
                "socket_timeout": 2,
                "socket_connect_timeout": 2,
            },
        }
    }
else:
    # Files, so that every web process counts the same failed logins.
    CACHES = {
        "default": {
            "BACKEND": "common.caching.JsonFileCache",
            "LOCATION": str(BERTH_HOME / "cache"),
            "OPTIONS": {"MAX_ENTRIES": 20_000},
        }
    }
    CELERY_BROKER_TRANSPORT = "portal.runtime.file_broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "data_folder_in": str(BERTH_HOME / "broker"),
        "data_folder_out": str(BERTH_HOME / "broker"),
        "control_folder": str(BERTH_HOME / "broker-control"),
        "polling_interval": 0.1,
    }
# Counted at every API request, which is too often for files: without Redis, each web process counts by itself.
CACHES["rates"] = (
    CACHES["default"] if REDIS_URL else {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
)
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
# Unlimited: messages are only wake-ups, and a limit makes workers on the file broker stall between them.
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_ROUTES = {
    "scheduling.tasks.cycle": {"queue": "cycle"},
    "portal.runtime.what_ifs.*": {"queue": "planning"},
    "scheduling.tasks.pool*": {"queue": "backends"},
    "scheduling.backends.moving.*": {"queue": "files"},
}
SECONDS_BETWEEN_RUNS = {
    "accounts.tasks.mail": 30,
    "portal.webhooks.tasks.deliveries_send": 5,
    "portal.webhooks.tasks.deliveries_expire": 3600,
    "portal.tenants.tasks.grants_end": 60,
    "accounts.tasks.sessions_clear": 3600,
    "scheduling.tasks.cycle": 2,
    "scheduling.schedules.tasks.run": 5,
    "scheduling.schedules.tasks.review": 30,
    "scheduling.tasks.pools_wake": 1,
    "scheduling.backends.baremetal.tasks.machines_wake": 2,
    "scheduling.backends.moving.transfers_move": 3,
    "scheduling.quotes.tasks.forecast_refresh": 5,
    "scheduling.autoscaling.tasks.groups_scale": 30,
    "scheduling.autoscaling.tasks.services_scale": 15,
    "scheduling.telemetry.tasks.sources_poll": 30,
    "scheduling.telemetry.tasks.idle_check": 30,
    "scheduling.telemetry.tasks.quotas_adjust": 60,
    "scheduling.telemetry.tasks.use_roll_up": 900,
    "scheduling.telemetry.tasks.egress_collect": 900,
    "scheduling.storage.tasks.expire": 900,
    "scheduling.storage.tasks.sweep": 60,
    "billing.tasks.meter": 60,
    "scheduling.reports.tasks.sum_up": 60,
    "scheduling.reports.tasks.mail": 300,
    "portal.finance.tasks.verify": 3600,
    "portal.runtime.observability.tasks.tally": 15,
    "portal.runtime.what_ifs.what_ifs": 30,
    "portal.runtime.retention.expire": 6 * 3600,
}
CELERY_IMPORTS = sorted({task.rpartition(".")[0] for task in SECONDS_BETWEEN_RUNS})
CELERY_BEAT_SCHEDULER = "portal.runtime.beat:SteadyScheduler"
# Wake-ups expire so that they do not pile up, but not so soon that another machine's clock could drop them all.
CELERY_BEAT_SCHEDULE = {
    task: {"task": task, "schedule": seconds, "options": {"expires": max(seconds, 60)}}
    for task, seconds in SECONDS_BETWEEN_RUNS.items()
}
# Not planning: one what-if keeps its worker from answering for minutes, and no order waits for it.
BERTH_WATCHED_QUEUES = ("backends", "celery", "cycle")
CELERY_BEAT_SCHEDULE |= {
    f"heartbeat {queue}": {
        "task": "portal.runtime.observability.tasks.heartbeat",
        "args": [queue],
        "schedule": 5,
        "options": {"queue": queue, "expires": 60},
    }
    for queue in BERTH_WATCHED_QUEUES
}

LOG_FORMAT = (env("BERTH_LOG_FORMAT", default="") or "plain").lower()
LOG_LEVEL = (env("BERTH_LOG_LEVEL", default="") or "warning").upper()
if LOG_FORMAT not in ("plain", "json") or LOG_LEVEL not in ("DEBUG", "INFO", "WARNING", "ERROR"):
    raise ImproperlyConfigured(
        "BERTH_LOG_FORMAT is plain or json, and BERTH_LOG_LEVEL is DEBUG, INFO, WARNING or ERROR."
    )
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"lines": {"()": f"portal.runtime.observability.logs.{LOG_FORMAT.capitalize()}Formatter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "lines"}},
    "root": {"handlers": ["console"], "level": LOG_LEVEL},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        # Below this level they print addresses and bodies, which can hold credentials.
        **{
            name: {"level": "WARNING"}
            for name in ("celery", "httpcore", "httpx", "kombu", "kubernetes", "oauthlib", "sushy", "urllib3")
        },
    },
}
