"""A trial's plan: what it holds, and how it is locked and amended."""

import hashlib
import operator
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.db import transaction
from django.utils import timezone
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from grading.llm import config
from grading.llm.config import ModelConfig
from grading.trials.models import Encounter, Protocol, Trial
from reviews.core.errors import UserError, check_unchanged
from reviews.datasets import names
from reviews.exchange.files import grids
from reviews.models import Project, User

FIXED_COLUMNS = (
    "encounter_id",
    "patient_id",
    "time",
    "clinician_decision",
    "model_decision",
    "note",
    "note_time",
    "outcome_time",
    "correction",
)
# What the recommendations already made depend on. To change one of these is to start another trial.
FROZEN = ("decision", "options", "is_ordered", "model", "prompt", "lookback_days", "shows_current_lists", "time_zone")
_RULE = re.compile(r"\s*(?P<name>[^<>=!]+?)\s*(?P<sign><=|>=|!=|=|<|>)\s*(?P<value>[^<>=]+?)\s*")
_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "!=": operator.ne}
Word = Annotated[str, Field(min_length=1, max_length=200)]
Share = Annotated[float, Field(gt=0, lt=1)]


def as_number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?", text) else None


def _rule(text: str) -> str:
    match = _RULE.fullmatch(text)
    if not match or (match["sign"] not in ("=", "!=") and as_number(match["value"]) is None):
        raise ValueError(f"“{text}” is not a rule like “age >= 18” or “site = north”")
    return text.strip()


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"“{name}” is not a time zone like Europe/Madrid") from None


class PlannedOutcome(BaseModel):
    name: Word
    window_days: Annotated[float, Field(ge=0, le=36_500)] = 0
    # It is the adjudicator's finding that the clinician's decision was not appropriate.
    is_adjudicated: bool = False


class TrialPlan(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    decision: str = ""
    options: list[Word] = []
    # From the least care to the most.
    is_ordered: bool = False
    # None in a retrospective trial, whose sheet brings the model's decisions.
    model: ModelConfig | None = None
    prompt: str = ""
    lookback_days: Annotated[float, Field(gt=0)] = 30
    # Allergies, problems and medications that still hold are shown even from before the look-back.
    shows_current_lists: bool = False
    # How long after its last data arrived an encounter is put to the model, so that stragglers are seen too.
    settle_seconds: Annotated[float, Field(ge=0)] = 60
    time_zone: Annotated[str, AfterValidator(_zone)] = "UTC"
    eligibility: list[Annotated[str, AfterValidator(_rule)]] = []
    outcomes: Annotated[list[PlannedOutcome], Field(min_length=1, max_length=50)]
    covariates: list[Word] = []
    subgroups: list[Word] = []
    multiplicity: Literal["holm", "fdr_bh"] = "holm"
    concordant_share: Annotated[float, Field(ge=0, le=1)] = 0.1
    expected_discordance: Share = 0.2
    expected_risk: Share = 0.1
    detectable_odds_ratio: Annotated[float, Field(gt=0, le=100)] = 1.5
    power: Share = 0.8

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        columns = [*FIXED_COLUMNS, *(outcome.name for outcome in self.outcomes), *self.variables]
        _check_distinct(columns, grids.key, "outcome, covariate or built-in column")
        _check_distinct(self.options, _spelling, "option")
        _check_distinct(self.covariates, grids.key, "covariate")
        if self.model and len(self.options) < 2:
            raise ValueError("a decision needs at least two options")
        if self.detectable_odds_ratio == 1:
            raise ValueError("no sample can detect an odds ratio of 1")
        return self

    @property
    def rules(self) -> list[tuple[str, str, str]]:
        return [
            (m["name"], m["sign"], m["value"].casefold()) for rule in self.eligibility if (m := _RULE.fullmatch(rule))
        ]

    @property
    def variables(self) -> list[str]:
        """Everything about an encounter that is kept besides its decisions and outcomes."""
        return [*dict.fromkeys([*self.covariates, *self.subgroups, *(name for name, _, _ in self.rules)])]

    @property
    def reported_outcomes(self) -> list[str]:
        """Those that the record system sends."""
        return [outcome.name for outcome in self.outcomes if not outcome.is_adjudicated]

    def option(self, text: str) -> str | None:
        """The option that `text` spells."""
        typed = _spelling(text)
        return next((option for option in self.options if _spelling(option) == typed), None)


def _spelling(option: str) -> str:
    return " ".join(option.casefold().replace("_", " ").split())


def _check_distinct(names: list[str], key: Callable[[str], str], what: str) -> None:
    keys = list(map(key, names))
    for name in names:
        if not key(name) or keys.count(key(name)) > 1:
            raise ValueError(f"“{name}” must name exactly one {what}")


def is_eligible(rules: list[tuple[str, str, str]], values: dict[str, str]) -> bool:
    """Not if a rule's value is missing."""
    for name, sign, bound in rules:
        value = values.get(name, "")
        numbers = as_number(value), as_number(bound)
        sides: Any = (value, bound) if None in numbers else numbers
        if not value or (None in numbers and sign not in ("=", "!=")) or not _SIGNS[sign](*sides):
            return False
    return True


def in_force(trial: Trial) -> Protocol:
    protocol = trial.protocols.exclude(locked=None).order_by("version").last()
    if protocol is None:
        raise UserError(f"The protocol of “{trial}” is not locked yet. It must be, before the first encounter.")
    return protocol


def plan_of(protocol: Protocol) -> TrialPlan:
    return TrialPlan.model_validate_json(protocol.text)


@transaction.atomic
def create(
    project: Project, name: str, settings: dict[str, Any], *, is_retrospective: bool = False, actor: User | None = None
) -> Protocol:
    project.bump_revision()
    if project.trials.filter(name=name.strip()).exists():
        raise UserError(f"There is already a trial named “{name}”.")
    name = names.new(project.trials.all(), name, "trial")
    return draft(project.trials.create(name=name, is_retrospective=is_retrospective), settings, actor=actor)


@transaction.atomic
def draft(trial: Trial, settings: dict[str, Any], reason: str = "", *, actor: User | None = None) -> Protocol:
    """Change the version that is not locked yet, or start the next as an amendment."""
    trial.check_is_live()
    trial.bump_revision()
    plan = config.build(TrialPlan, settings)
    locked = trial.protocols.exclude(locked=None).order_by("version").last()
    if locked and not reason.strip():
        raise UserError("An amendment needs its reason.")
    if locked:
        _check_frozen(locked, plan)
    version = locked.version + 1 if locked else 1
    trial.log_change(actor, f"Drafted version {version} of the protocol")
    return trial.protocols.update_or_create(
        version=version, defaults={"text": plan.model_dump_json(indent=2), "reason": reason}
    )[0]


@transaction.atomic
def lock(protocol: Protocol, *, seen: str, actor: User | None = None) -> Protocol:
    trial = protocol.trial
    trial.bump_revision()
    protocol.refresh_from_db()
    check_unchanged(seen, protocol.fingerprint, "The protocol")
    if protocol.locked is None:
        if protocol.version > 1:
            _check_frozen(in_force(trial), plan_of(protocol))
        protocol.locked, protocol.digest = timezone.now(), hashlib.sha256(protocol.text.encode()).hexdigest()
        protocol.encounters_when_locked = trial.encounters.count()
        protocol.save()
        trial.log_change(actor, "Locked the protocol")
        # Those that the old eligibility rules kept out may now be in.
        trial.encounters.filter(state=Encounter.State.PARKED).update(state=Encounter.State.WAITING)
    return protocol


def create_retrospective(project: Project, name: str, settings: dict[str, Any], *, actor: User | None = None) -> Trial:
    protocol = create(project, name, settings, is_retrospective=True, actor=actor)
    return lock(protocol, seen=protocol.fingerprint, actor=actor).trial


def _check_frozen(locked: Protocol, plan: TrialPlan) -> None:
    if not locked.trial.encounters.exists():
        return
    if changed := [name for name in FROZEN if getattr(plan, name) != getattr(plan_of(locked), name)]:
        what = "view of the record" if changed[0] == "shows_current_lists" else changed[0].replace("_", " ")
        raise UserError(f"The trial has encounters, so its {what} cannot be amended. Start another trial.")
    # "Not within 30 days" says nothing of 60. A retrospective trial's window only leaves recent encounters out.
    earlier = [old for version in locked.trial.protocols.exclude(locked=None) for old in plan_of(version).outcomes]
    for new in plan.outcomes if plan.model else []:
        if any(old.name == new.name and old != new for old in earlier):
            raise UserError(
                f"What was reported of “{new.name}” is for its present window. Add an outcome of another name."
            )
