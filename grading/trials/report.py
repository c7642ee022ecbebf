"""A trial's report. It speaks of association, never of cause."""

import time
from typing import Any

import numpy as np

from grading.analysis import caching
from grading.rendering.charts.flow import Flow
from grading.rendering.charts.forest import Axis
from grading.rendering.document import (
    Answer,
    Block,
    Cell,
    Chart,
    Column,
    Document,
    Plot,
    Section,
    Table,
    Term,
    Text,
    Tile,
    Tiles,
    columns,
)
from grading.stats import association
from grading.stats.arrays import Ints
from grading.stats.bootstrap import Estimate
from grading.trials import cohort as cohorts
from grading.trials import knowledge, outcomes, protocols
from grading.trials.cohort import Cohort
from grading.trials.models import Adjudication, Protocol, Trial
from grading.trials.protocols import TrialPlan
from reviews.core.display import counted, figure, interval
from reviews.core.errors import UserError
from reviews.models import User

MAX_PERIODS = 18
CAUTION = (
    "This shows association, not cause. The encounters on which model and clinician differ may be the harder ones, in "
    "ways that no covariate records, and nothing here says that following the model would have changed an outcome."
)


def read(
    trial: Trial, *, actor: User | None, covariates: list[str] | None = None, subgroups: list[str] | None = None
) -> Document:
    """Each reading is logged."""
    document = _build(trial, covariates, subgroups)
    trial.accesses.create(
        user=actor, action="Read an exploratory analysis" if document.data["exploratory"] else "Read the report"
    )
    return document


def target(plan: TrialPlan) -> int:
    """The protocol's sample size."""
    return association.sample_size(
        plan.expected_discordance, plan.expected_risk, plan.detectable_odds_ratio, plan.power, len(plan.outcomes)
    )


def _revisions(trial: Trial) -> object:
    """Windows close as time passes, so a cached report is also dropped with the minute."""
    return caching.of_content(trial), trial.revision, time.time() // 60


@caching.cached(_revisions)
def _build(trial: Trial, covariates: list[str] | None, subgroups: list[str] | None) -> Document:
    """By the protocol in force. Other covariates or subgroups than its own make the analysis exploratory."""
    protocol = protocols.in_force(trial)
    planned = protocols.plan_of(protocol)
    plan = _varied(planned, {"covariates": covariates, "subgroups": subgroups})
    cohort = cohorts.load(trial, plan)
    findings = outcomes.analyse(cohort, plan)
    tiles, operations = _operations(cohort, plan)
    departures = _departures(trial, cohort, is_varied=plan != planned)
    data: dict[str, Any] = {
        "trial": trial.name,
        "retrospective": trial.is_retrospective,
        "exploratory": bool(departures),
        "protocol": {"version": protocol.version, "sha256": protocol.digest, "locked": protocol.locked},
        "flow": {"received": cohort.received, "excluded": dict(cohort.excluded), "analysed": len(cohort.time)},
        "outcomes": {finding.name: outcomes.as_data(finding) for finding in findings},
    } | operations
    is_interim = not trial.is_retrospective and len(cohort.time) < target(plan)
    lead = outcomes.sentence(findings, plan, interim_of=target(plan) if is_interim else None)
    shown: list[Block] = [Text(CAUTION, "hint"), tiles, outcomes.chart(findings)] if len(cohort.time) else []
    blocks: list[Block] = [Answer(lead, badge=_badge(departures, is_interim=is_interim), blocks=shown)]
    blocks += [*outcomes.cut_short(findings), *(Text(departure, "notice") for departure in departures)]
    if not trial.is_retrospective:
        blocks += _provenance(protocol, plan)
    if len(cohort.time):
        blocks += outcomes.section(cohort, plan, findings)
    blocks += _flow(cohort)
    if len(cohort.time):
        blocks += [*_discordance(cohort, plan), *outcomes.subgroups(cohort, plan, findings)]
        blocks += [*_adjudicated(trial, cohort), *_drift(cohort)]
    return Document(f"{'Silent trial:' if plan == planned else 'Exploratory analysis of'} {trial}", blocks, data)


def _badge(departures: list[str], *, is_interim: bool) -> Term:
    if departures:
        return Term("exploratory", "Exploratory", "open")
    return Term("interim", "Interim", "open") if is_interim else Term("planned", "As planned in advance", "plain")


def _varied(plan: TrialPlan, chosen: dict[str, list[str] | None]) -> TrialPlan:
    changes = {}
    for kind, names in chosen.items():
        if unknown := [name for name in names or [] if name not in plan.variables]:
            raise UserError(f"The trial records no “{unknown[0]}”. It has: {', '.join(plan.variables) or 'none'}.")
        if names is not None and set(names) != set(getattr(plan, kind)):
            changes[kind] = [*dict.fromkeys(names)]
    return plan.model_copy(update=changes)


def _departures(trial: Trial, cohort: Cohort, *, is_varied: bool) -> list[str]:
    """Each reason why this is not an analysis that was fixed in advance."""
    if trial.is_retrospective:
        return ["Retrospective, and so exploratory: this trial's analysis was not locked here before the data."]
    found = ["Exploratory: these covariates or subgroups are not the protocol's."] if is_varied else []
    locked = trial.protocols.values_list("locked", flat=True).get(version=1)
    # A day's grace, since a decision that is dated only by its day counts from midnight.
    if locked and (early := int((cohort.time < locked.timestamp() - knowledge.DAY).sum())):
        found.append(f"Exploratory: the protocol was locked after the decision in {counted(early, 'encounter')}.")
    return found


def _provenance(protocol: Protocol, plan: TrialPlan) -> list[Block]:
    cited = f"Protocol version {protocol.version}, locked {protocol.locked:%Y-%m-%d %H:%M} UTC"
    aim = f"It aims at {counted(target(plan), 'encounter')}. The table's p-values are for that final look."
    blocks: list[Block] = [Text(f"{cited}, SHA-256 {protocol.digest}. {aim}", "hint")]
    for amendment in protocol.trial.protocols.filter(version__gt=1).exclude(locked=None).order_by("version"):
        when = f"on {amendment.locked:%Y-%m-%d}, after {counted(amendment.encounters_when_locked, 'encounter')}"
        blocks.append(Text(f"Amended to version {amendment.version} {when}: {amendment.reason}", "notice"))
    return blocks


def _direction(cohort: Cohort, plan: TrialPlan) -> Ints:
    """The sign of the model's option less the clinician's, in an ordered decision."""
    model, clinician = (
        np.array([plan.options.index(name) for name in side.names], np.int64)[side.codes]
        for side in (cohort.model, cohort.clinician)
    )
    return np.asarray(np.sign(model - clinician))


def _operations(cohort: Cohort, plan: TrialPlan) -> tuple[Tiles, dict[str, Any]]:
    size, timed = len(cohort.time), cohort.seconds[~np.isnan(cohort.seconds)]
    discordance = association.rate(cohort.discordant, cohort.patient)
    alerts = association.rate(_direction(cohort, plan) > 0, cohort.patient) if plan.is_ordered else discordance
    per_100 = None if alerts.value is None else 100 * alerts.value
    where = "where the model chose more care" if plan.is_ordered else "wherever the model differed"
    failure = cohort.failed / (cohort.failed + size) if plan.model and cohort.failed + size else None
    median, slow = np.quantile(timed, [0.5, 0.95]).tolist() if len(timed) else (None, None)
    tiles = [
        Tile("Discordance", discordance, "percent", f"of {counted(size, 'encounter')}, model and clinician differed"),
        Tile("Would-be alerts", alerts, "percent", f"{per_100 or 0:.1f} per 100 encounters, {where}"),
    ]
    if plan.model:
        tiles.append(
            Tile("Model failures", Estimate(failure), "percent", f"{cohort.failed:,} of {cohort.failed + size:,} asked")
        )
        tiles.append(Tile("Seconds to answer, median", Estimate(median), "figure", f"95% within {figure(slow)}"))
    latency = {"median": median, "p95": slow}
    return Tiles(tiles), {
        "discordance": discordance.value,
        "alerts_per_100": per_100,
        "failure_rate": failure,
        "latency_seconds": latency,
    }


def _flow(cohort: Cohort) -> list[Block]:
    discordant, size = int(cohort.discordant.sum()), len(cohort.time)
    start, middle = ("Encounters received", cohort.received), ("With both decisions", size)
    exits, ends = cohort.excluded.most_common(), (("Concordant", size - discordant), ("Discordant", discordant))
    rows: list[list[Cell]] = [[*step] for step in (start, *exits, middle, *ends)]
    chart = Chart("flow", Flow(start, exits, middle, ends), "Every encounter received, and why any is left out.")
    table = Table("flow", "Flow of encounters", columns("Encounters", "Count|number"), rows)
    summary = f"{cohort.received:,} received, {size:,} analysed"
    return [Section("flow", "Flow of encounters", [chart, table], summary)]


def _discordance(cohort: Cohort, plan: TrialPlan) -> list[Block]:
    options = (plan.options or sorted({*cohort.clinician.names, *cohort.model.names}))[:30]
    rows: list[list[Cell]] = [
        [a, *(int((cohort.clinician.equals(a) & cohort.model.equals(b)).sum()) for b in options)] for a in options
    ]
    heads = [Column("The clinician chose"), *(Column(f"Model: {option}", "number") for option in options)]
    blocks: list[Block] = [Table("decisions", "Decisions", heads, rows)]
    if plan.is_ordered:
        direction, observed = _direction(cohort, plan), [cohort.observed(outcome) for outcome in plan.outcomes]
        rows = []
        for name, sign in (("The model chose more care", 1), ("The same", 0), ("The model chose less care", -1)):
            among = direction == sign
            rows.append([name, int(among.sum()), *(cohort.risk(one, among) for one in observed)])
        heads = [
            *columns("Direction", "Encounters|number"),
            *(Column(f"Risk of {o.name}", "percent") for o in plan.outcomes),
        ]
        blocks.append(Table("direction", "Direction of discordance", heads, rows))
    return [Section("decisions", "Discordance and its direction", blocks, "What each of them chose")]


def _adjudicated(trial: Trial, cohort: Cohort) -> list[Block]:
    if not cohort.adjudicated:
        return []
    at = np.array(list(cohort.adjudicated))
    sides = [
        np.array([side.names[side.codes[row]] in found for row, found in cohort.adjudicated.items()])
        for side in (cohort.clinician, cohort.model)
    ]
    rows: list[list[Cell]] = [
        [name, int(keep.sum()), *(association.rate(side[keep], cohort.patient[at][keep]) for side in sides)]
        for name, keep in (("Discordant", cohort.discordant[at]), ("Concordant, sampled", ~cohort.discordant[at]))
    ]
    heads = columns(
        "Encounters",
        "Adjudicated|number",
        "Clinician's option appropriate|percent",
        "Model's option appropriate|percent",
    )
    tables = [Table("adjudication", "Blind adjudication", heads, rows), _reasons(trial)]
    return [Section("adjudication", "Blind adjudication", tables, "What physicians found appropriate, and why")]


def _reasons(trial: Trial) -> Table:
    decided = Adjudication.objects.filter(encounter__trial=trial, appropriate__isnull=False).order_by("encounter__key")
    fields = "encounter__key", "encounter__clinician_decision", "encounter__model_decision", "appropriate", "reason"
    rows: list[list[Cell]] = [
        [key[:8], by_clinician, by_model, ", ".join(appropriate or []), reason]
        for key, by_clinician, by_model, appropriate, reason in decided.values_list(*fields)
    ]
    heads = columns("Encounter", "The clinician chose", "The model chose", "Found appropriate", "Reason")
    return Table("reasons", "The adjudicators' reasons", heads, rows)


def _drift(cohort: Cohort) -> list[Block]:
    moments = cohort.time.astype("datetime64[s]")
    periods = next(
        (p for unit in "DWM" if len(np.unique(p := moments.astype(f"datetime64[{unit}]"))) <= MAX_PERIODS),
        moments.astype("datetime64[Y]"),
    )
    rows: list[list[Cell]] = [
        [str(period), int(keep.sum()), association.rate(cohort.discordant[keep], cohort.patient[keep])]
        for period, keep in ((period, periods == period) for period in np.unique(periods)[-MAX_PERIODS:])
    ]
    months = cohort.time / (30 * knowledge.DAY)
    # Over a shorter span, a factor for 30 days would be an extrapolation.
    fit = association.trend(cohort.discordant, months, cohort.patient) if np.ptp(months) >= 1 else None
    text = "A trend needs more encounters, over 30 days or more."
    if fit and not fit.refusal:
        factor = f"{figure(fit.odds_ratio.value)} (95% interval {interval(fit.odds_ratio.interval)})"
        text = f"Every 30 days the odds of discordance are multiplied by {factor}."
    heads = columns("Period from", "Encounters|number", "Discordant|percent")
    table = Table("drift", "Drift over time", heads, rows, Plot(2, Axis("Share of encounters that are discordant")))
    return [Section("drift", "Drift over time", [Text(text), table], "Is discordance becoming more common?")]
