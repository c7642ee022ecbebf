"""Every setting an operator may change comes from the environment; docs/deployment.md lists them."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from healthbench_web import data_folder, mail_settings
from healthbench_web.accounts import provider_settings

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
DATA_DIR = data_folder.prepare()

SECRET_KEY = data_folder.secret_key(DATA_DIR)

PUBLIC_URL = os.environ.get("HEALTHBENCH_URL", "").rstrip("/")
# Debug pages show conversations and settings to anyone.
DEBUG = os.environ.get("HEALTHBENCH_DEBUG") == "1" and not PUBLIC_URL
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if PUBLIC_URL:
    if not re.fullmatch(r"(?i)https?://([^\s/?#@:\[\]]+|\[[0-9a-f]*:[0-9a-f:]+\])(:\d+)?", PUBLIC_URL):
        raise ImproperlyConfigured("HEALTHBENCH_URL must look like https://healthbench.example.org")
    ALLOWED_HOSTS.append(str(urlsplit(PUBLIC_URL).hostname))
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS, SECURE_HSTS_INCLUDE_SUBDOMAINS, SECURE_HSTS_PRELOAD = 365 * 24 * 3600, True, True
    SECURE_PROXY_SSL_HEADER = "HTTP_X_FORWARDED_PROTO", "https"
    SECURE_REDIRECT_EXEMPT = [r"^health/$"]
    # Sign-in is rate-limited by the address that the proxy reports, or everyone would share the proxy's.
    ALLAUTH_TRUSTED_PROXY_COUNT = 1
SESSION_COOKIE_AGE = 30 * 24 * 3600

FILE_UPLOAD_TEMP_DIR = str(DATA_DIR / "uploads")
# A rubric may have 1,000 criteria and a sheet 2,000 columns, and each has its fields in one form.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20

_BAD_DATABASE = ImproperlyConfigured("DATABASE_URL must look like postgres://user:password@host/name")
try:
    _database: dict[str, Any] = dict(
        dj_database_url.parse(os.environ["DATABASE_URL"])
        if os.environ.get("DATABASE_URL")
        else {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": data_folder.private_file(DATA_DIR / "healthbench.sqlite3"),
        }
    )
except ValueError as error:
    raise _BAD_DATABASE from error
if not _database["ENGINE"].endswith(("postgresql", "sqlite3")) or not (_database["NAME"] or _database.get("OPTIONS")):
    raise _BAD_DATABASE
_database |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
if _database["ENGINE"].endswith("sqlite3"):
    _database["OPTIONS"] = {
        # Take the write lock at BEGIN: a transaction that upgrades later fails instead of waiting.
        "transaction_mode": "IMMEDIATE",
        "timeout": 120,
        "init_command": (
            "PRAGMA journal_mode=WAL; PRAGMA cache_size=-16000; PRAGMA analysis_limit=2000; "
            "PRAGMA secure_delete=ON; "  # so that what is erased does not stay in free pages
            "PRAGMA journal_size_limit=8000000"  # or the log would stay as large as the largest import
        ),
    }
else:
    _database["OPTIONS"] = {"connect_timeout": 10} | _database.get("OPTIONS", {})
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

_IN_DATABASE = {"BACKEND": "django.core.cache.backends.db.DatabaseCache", "OPTIONS": {"MAX_ENTRIES": 50_000}}
CACHES = {
    # allauth's limits on signing in. They have a cache to themselves, so that nothing else can crowd a lock out.
    "default": _IN_DATABASE | {"LOCATION": "sign_in_limits"},
    "forms": _IN_DATABASE | {"LOCATION": "sent_forms", "TIMEOUT": 24 * 3600},
    # What model servers' replies have shown about them. It lapses, since servers change.
    "servers": _IN_DATABASE | {"LOCATION": "server_traits", "TIMEOUT": 7 * 24 * 3600},
    # What the physician's screen would otherwise work out for every response.
    "screen": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
    "figures": {
        "BACKEND": "healthbench_web.figure_cache.FigureCache",
        "LOCATION": DATA_DIR / "cache",
        "TIMEOUT": 7 * 24 * 3600,
        # A figure that other code computed is never served.
        "VERSION": max(
            source.stat().st_mtime_ns
            for room in ("grading", "reviews")
            for source in (PACKAGE.parent / room).rglob("*.py")
        ),
        "OPTIONS": {"MAX_ENTRIES": 5000},
    },
}

# The queue knows nothing of what a job does. These do, by `Job.kind`.
JOB_KINDS = {
    "import": "grading.imports.ImportSpec",
    "grade": "grading.graders.grading.GradeSpec",
    "settle": "grading.replacing.settling.SettleSpec",
    "sample": "grading.replacing.carrying.SampleSpec",
    "batch": "grading.graders.grading.BatchSpec",
    "baseline": "grading.graders.grading.BaselineSpec",
    "improve": "grading.improving.search.ImproveSpec",
    "respond": "grading.answering.work.AnswerSpec",
    "draft": "grading.drafting.work.DraftSpec",
    "trial": "grading.trials.recommending.RecommendSpec",
}
CELERY_BROKER_URL = os.environ.get("CELERY_BROKER_URL", "")
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "django_htmx",
    "healthbench_web",
    "healthbench_web.accounts",
    "reviews",
    "grading",
    "grading.trials",
]
MIDDLEWARE = [
    "healthbench_web.hosts.known_hosts_only",
    "django.middleware.security.SecurityMiddleware",
    "healthbench_web.middleware.CompressPagesMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "healthbench_web.middleware.private_pages",
    "healthbench_web.once.forms_act_once",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "healthbench_web.accounts.shared_computer.signs_out_idle",
    "healthbench_web.accounts.second_factor.required",
    "django_htmx.middleware.HtmxMiddleware",
    "healthbench_web.middleware.UserErrorMiddleware",
]
ROOT_URLCONF = "healthbench_web.urls"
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
                "healthbench_web.accounts.context.signing_in",
            ],
            "builtins": ["django.templatetags.i18n", "django.templatetags.static", "healthbench_web.templatetags"],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"

STATIC_URL = "/static/"
STATICFILES_DIRS: list[Path | tuple[str, Path]] = [ASSETS / "static"]
# The API's documentation page. As an installed app, ninja would load pydantic at the start of every command.
if (_ninja := find_spec("ninja")) and _ninja.origin:
    STATICFILES_DIRS.append(("ninja", Path(_ninja.origin).parent / "static" / "ninja"))
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
CSRF_FAILURE_VIEW = "healthbench_web.accounts.views.stale_form"
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_ADAPTER = "healthbench_web.accounts.adapter.InvitationOnly"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = ""
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]  # not a mailed code: a site need not send mail
ACCOUNT_RATE_LIMITS = {"ask_for_link": "20/m/ip,3/15m/key"}
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_DEFAULT_HTTP_PROTOCOL = urlsplit(PUBLIC_URL).scheme or "http"

REQUIRES_SECOND_FACTOR = os.environ.get("HEALTHBENCH_REQUIRE_2FA") == "1"
MFA_TOTP_ISSUER = "healthbench-web"
MFA_TOTP_TOLERANCE = 1  # a code may be typed just as its half minute ends
MFA_ALLOW_UNVERIFIED_EMAIL = True  # nobody can sign up under another's address, which is what this guards against

OIDC_URL = provider_settings.issuer(os.environ)
SOCIALACCOUNT_PROVIDERS = provider_settings.for_allauth(os.environ)
if OIDC_URL:
    INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")
# The provider's verified address signs in the invited account that has it.
SOCIALACCOUNT_EMAIL_AUTHENTICATION = True
SOCIALACCOUNT_ADAPTER = "healthbench_web.accounts.single_sign_on.InvitedAndVerified"

_mail = mail_settings.read(os.environ)
SENDS_MAIL = _mail is not None
if _mail:
    EMAIL_HOST, EMAIL_PORT, EMAIL_TIMEOUT = _mail.host, _mail.port, 20
    EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _mail.user, _mail.password
    EMAIL_USE_TLS, EMAIL_USE_SSL = _mail.uses_starttls, _mail.uses_implicit_tls
    DEFAULT_FROM_EMAIL = _mail.sender
else:
    EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"

# Where the published HealthBench files are downloaded from; a site without internet points it at a mirror.
DOWNLOAD_URL = os.environ.get(
    "HEALTHBENCH_DOWNLOAD_URL", "https://openaipublic.blob.core.windows.net/simple-evals/healthbench"
)

LANGUAGE_CODE = "en"
TIME_ZONE = "UTC"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "discreet": {"()": "healthbench_web.logs.Discreet", "format": "%(asctime)s %(levelname)s %(message)s"}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "discreet"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
