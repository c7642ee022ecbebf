import re
from typing import Any

from django import forms

from grading.llm import servers
from grading.llm.config import ModelConfig
from grading.stats.association import METHODS
from grading.trials import protocols
from grading.trials.models import Protocol
from grading.trials.protocols import TrialPlan
from healthbench_web.forms.base import ActionForm, ProseField, in_words
from healthbench_web.forms.filters import FilterForm, Ticks
from healthbench_web.forms.graders import ModelSettingsForm
from healthbench_web.routing import ProjectRequest

_OUTCOME = re.compile(r"(?P<name>[^,]+?)\s*,\s*(?:(?P<days>\d+(?:\.\d+)?)(?: days?)?|adjudicated)", re.IGNORECASE)


class LinesField(ProseField):
    """A list, typed one to a line."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(rows=3, **kwargs)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


def _number(name: str, label: str, help_text: str = "") -> forms.FloatField:
    return forms.FloatField(label=label, initial=TrialPlan.model_fields[name].default, help_text=help_text)


def _as_fields(protocol: Protocol) -> dict[str, Any]:
    plan = protocols.plan_of(protocol)
    outcomes = [f"{o.name}, {'adjudicated' if o.is_adjudicated else f'{o.window_days:g} days'}" for o in plan.outcomes]
    model = plan.model.model_dump() if plan.model else {}
    return plan.model_dump() | model | {"outcomes": outcomes, "reason": "" if protocol.locked else protocol.reason}


class ProtocolForm(ModelSettingsForm):
    FIRST = [
        "name",
        "reason",
        "decision",
        "options",
        "is_ordered",
        "base_url",
        "model",
        "accepts_images",
        "prompt",
        "eligibility",
        "outcomes",
        "covariates",
        "subgroups",
        "multiplicity",
        "time_zone",
        "expected_discordance",
        "expected_risk",
        "detectable_odds_ratio",
        "power",
    ]
    field_order = FIRST

    name = forms.CharField(label="Name of the trial", max_length=100)
    reason = forms.CharField(label="Reason for the amendment", max_length=500)
    decision = forms.CharField(
        label="The decision", max_length=300, help_text="Such as: Where should this patient go next?"
    )
    options = LinesField(label="Its options, one to a line")
    is_ordered = forms.BooleanField(label="They run from the least care to the most", required=False)
    prompt = ProseField(
        label="Instructions to the model",
        help_text="The decision, the options, the record and the reply's format are added for you.",
    )
    eligibility = LinesField(
        label="Eligibility rules, one to a line", required=False, help_text="Such as: age >= 18. All must hold."
    )
    outcomes = LinesField(
        label="Outcomes, one to a line",
        help_text="A name and its window, such as “readmitted, 30 days”. "
        "“wrong decision, adjudicated” is the adjudicator's finding that the clinician's option was not appropriate.",
    )
    covariates = LinesField(
        label="Covariates, one to a line", required=False, help_text="FHIR patients supply age and sex."
    )
    subgroups = LinesField(label="Subgroups, one variable to a line", required=False)
    multiplicity = forms.ChoiceField(label="Correction for several outcomes", choices=METHODS.items())
    time_zone = forms.CharField(initial="UTC", help_text="For dates that name none, such as Europe/Madrid.")
    expected_discordance = _number("expected_discordance", "Expected share of discordance")
    expected_risk = _number("expected_risk", "Expected risk if concordant")
    detectable_odds_ratio = _number("detectable_odds_ratio", "Odds ratio to detect")
    power = _number("power", "Power")
    concordant_share = _number("concordant_share", "Share of concordant encounters to adjudicate")
    lookback_days = _number("lookback_days", "Days of the record that the model sees")
    shows_current_lists = forms.BooleanField(
        label="It also sees older allergies, problems and medications that are still active",
        initial=True,
        required=False,
    )
    settle_seconds = _number("settle_seconds", "Seconds to wait for late data", "Before the model is asked.")

    def __init__(self, request: ProjectRequest, last: Protocol | None) -> None:
        """`last` is the trial's newest version, unless the trial is new."""
        super().__init__(request, initial=_as_fields(last) if last else {})
        if last:
            del self.fields["name"]
        if not (last and (last.locked or last.version > 1)):
            del self.fields["reason"]

    def prepare(self) -> None:
        approved = servers.approved()
        urls = [*approved, *servers.configured(), *filter(None, [self.initial.get("base_url")])]
        self.offer(
            "base_url", {url: url if url in approved else f"{url} (not approved for patient data)" for url in urls}
        )

    def clean_outcomes(self) -> list[dict[str, Any]]:
        found = []
        for line in self.cleaned_data["outcomes"]:
            if not (match := _OUTCOME.fullmatch(line)):
                raise forms.ValidationError(
                    f"“{line}” needs a comma and then its window in days, or the word adjudicated."
                )
            found.append(
                {"name": match["name"], "window_days": match["days"] or 0, "is_adjudicated": not match["days"]}
            )
        return found

    def plan(self) -> dict[str, Any]:
        return self.settings(TrialPlan) | {"model": self.settings(ModelConfig)}


class RetrospectiveForm(ActionForm):
    name = forms.CharField(label="Name of the trial", max_length=100)
    sheet = forms.FileField(
        help_text="Its columns: Encounter ID, Patient ID, Time, Clinician decision, Model decision, and those below."
    )
    outcomes = LinesField(label="Outcome columns, one to a line")
    covariates = LinesField(label="Covariate columns", required=False)
    subgroups = LinesField(label="Subgroup columns", required=False)
    options = LinesField(label="If the options are ordered, list them from the least care to the most", required=False)
    window_days = forms.FloatField(label="The outcomes' window, in days", min_value=0, initial=0)


class SendEncountersForm(ActionForm):
    button = "adjudicate"
    limit = forms.IntegerField(label="At most this many, at random", min_value=1, max_value=9999, initial=100)


class ExploreFilters(FilterForm):
    covariates = Ticks("Covariates")
    subgroups = Ticks("Subgroups")

    def choose_from(self, plan: TrialPlan) -> dict[str, list[str]]:
        """The protocol's own, until the button is pressed."""
        chosen = {
            name: self.cleaned_data[name] if "explore" in self.data else getattr(plan, name) for name in self.fields
        }
        for name, variables in chosen.items():
            self.offer(name, in_words(plan.variables, str), variables)
        return chosen
