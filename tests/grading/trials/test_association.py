import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from grading.stats import association
from grading.trials.planted import simulate

TRIAL = simulate(np.random.default_rng(3), 3000, [1.8])
EVENT, TERMS = TRIAL.events[:, 0], np.column_stack([TRIAL.severity, TRIAL.age])
ROW = np.arange(len(EVENT))


def fit(event=EVENT, terms=TERMS, patient=TRIAL.patient, among=ROW):
    return association.associate(event[among], TRIAL.discordant[among], terms[among], patient[among])


@pytest.mark.parametrize("terms", [TERMS, TERMS[:, :0]], ids=["adjusted", "crude"])
def test_the_estimates_are_those_of_statsmodels_used_directly(terms):
    design = sm.add_constant(np.column_stack([TRIAL.discordant, terms]).astype(float))
    direct = sm.Logit(EVENT, design).fit(disp=False, cov_type="cluster", cov_kwds={"groups": TRIAL.patient})
    margins, ours = direct.get_margeff(dummy=True), fit(terms=terms)
    assert ours.odds_ratio.value == pytest.approx(np.exp(direct.params[1]))
    assert ours.odds_ratio.interval == pytest.approx(np.exp(direct.conf_int()[1]), rel=1e-4)
    assert ours.p == pytest.approx(direct.pvalues[1], rel=1e-4)
    assert ours.risk_difference.value == pytest.approx(margins.margeff[0])
    assert ours.risk_difference.interval == pytest.approx(margins.conf_int()[0], rel=1e-4)


def test_adjustment_recovers_the_planted_effect_where_the_crude_estimate_does_not():
    low, high = fit().odds_ratio.interval
    assert low < 1.8 < high
    assert fit(terms=TERMS[:, :0]).odds_ratio.interval[0] > 1.8


def test_copies_of_a_patients_encounter_add_no_certainty():
    assert fit(among=np.tile(ROW, 4)).odds_ratio.interval == pytest.approx(fit().odds_ratio.interval, rel=0.001)


NEARLY = TRIAL.discordant + np.random.default_rng(1).normal(0, 0.005, len(ROW))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"among": ROW[:0]}, "Too few events"),
        ({"event": EVENT & ~TRIAL.discordant}, "Too few events"),
        ({"patient": np.where(EVENT & TRIAL.discordant, 0, TRIAL.patient)}, "Too few events"),
        ({"terms": np.random.default_rng(1).random((len(ROW), 150))}, "Too few events"),
        ({"patient": TRIAL.patient % 20}, "Too few patients"),
        ({"terms": 1.0 * TRIAL.discordant[:, None]}, "A covariate repeats"),
        ({"terms": 1.0 * EVENT[:, None]}, "Separation"),
        ({"terms": 1.0 * ((ROW < 9) & ~EVENT)[:, None]}, "Separation"),
        ({"terms": NEARLY[:, None]}, "Too little overlap"),
    ],
)
def test_what_cannot_be_estimated_is_plainly_refused(changes, cause):
    found = fit(**changes)
    assert found.refusal.startswith(cause)
    assert (found.odds_ratio.value, found.risk_difference.value, found.p) == (None, None, None)


@pytest.mark.parametrize("method", association.METHODS)
def test_a_test_that_could_not_be_made_still_counts_in_the_correction(method):
    first, _, third = multipletests([0.01, 1, 0.04], method=method)[1]
    assert association.adjust([0.01, None, 0.04], method) == [first, None, third]


def test_a_rate_among_separate_patients_has_wilsons_interval():
    expected = proportion_confint(EVENT.sum(), len(EVENT), method="wilson")
    assert association.rate(EVENT, ROW).interval == pytest.approx(expected)


def test_subgroups_are_compared_by_cochrans_q():
    fits = [fit(among=TRIAL.patient % 3 == n) for n in range(3)]
    logs, variances = np.array([(np.log(f.odds_ratio.value), f.odds_ratio.error**2) for f in fits]).T
    assert association.heterogeneity(fits) == pytest.approx(combine_effects(logs, variances).test_homogeneity().pvalue)


def test_the_sample_size_gives_the_power_that_was_asked():
    size, rng = association.sample_size(0.2, 0.1, 1.5, 0.8, 1), np.random.default_rng(1)
    groups = np.array([size // 5, size - size // 5])
    events = rng.binomial(groups, [1 / 7, 0.1], (5000, 2))
    z = np.log(events / (groups - events)) @ [1, -1] / np.sqrt((1 / events + 1 / (groups - events)).sum(axis=1))
    assert (z > 1.96).mean() == pytest.approx(0.8, abs=0.03)
