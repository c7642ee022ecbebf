import numpy as np
import pytest
import statsmodels.api as sm

from grading.stats import anytime, correction, settling


def simulated(rng, total, sample, noise=0.1):
    """Physicians' scores have a mean of 0.5, and the grader is too lenient by 0.2."""
    physicians = rng.beta(4, 4, total)
    graders = physicians + 0.2 + noise * rng.standard_normal(total)
    physicians[sample:] = np.nan
    return physicians, graders[:, None], np.arange(total)


def test_estimate_and_error_equal_the_worked_example_of_ppi_python():
    physicians = np.array([*map(float, "1101011011"), *[np.nan] * 40])
    grader = np.array([*map(float, "1101111001"), *[1] * 32, *[0] * 8])
    found = correction.corrected_mean(physicians, grader[:, None], np.arange(50))
    reach = correction.Z * found.standard_error
    assert [found.value, found.value - reach, found.value + reach] == pytest.approx(
        [0.750256, 0.500349, 1.000164], abs=1e-6
    )


def test_with_every_response_labelled_it_is_their_mean_with_statsmodels_clustered_error():
    physicians, graders, _ = simulated(np.random.default_rng(0), 120, 120)
    conversation = np.arange(120) // 3
    found = correction.corrected_mean(physicians, graders, conversation)
    fit = sm.OLS(physicians, np.ones(120)).fit("pinv", "cluster", {"groups": conversation, "use_correction": False})
    assert (found.value, found.standard_error) == pytest.approx((fit.params[0], fit.bse[0]))


def test_a_grader_that_says_nothing_useful_is_given_no_weight():
    physicians, graders, conversation = simulated(np.random.default_rng(0), 200, 50)
    for useless in (np.full_like(graders, 0.5), -graders):
        found = correction.corrected_mean(physicians, useless, conversation)
        assert found.value == pytest.approx(np.nanmean(physicians))


def test_interval_covers_the_physicians_score_despite_a_lenient_grader():
    rng = np.random.default_rng(1)
    intervals = [correction.corrected_mean(*simulated(rng, 200, 30)).interval for _ in range(600)]
    assert 0.93 <= np.mean([low <= 0.5 <= high for low, high in intervals]) <= 0.97


@pytest.mark.parametrize("size", [60, 400])
def test_a_sample_gives_about_the_width_that_was_planned(size):
    rng = np.random.default_rng(2)
    expected = settling.ExpectedScore.of(0, 0, 1000, 3000, correction.corrected_mean(*simulated(rng, 3000, 1000)))
    results = [correction.corrected_mean(*simulated(rng, 3000, size)) for _ in range(60)]
    found = np.mean([np.ptp(result.watched_interval(anytime.TWO_SIDED)) for result in results])
    assert found == pytest.approx(expected.widths(np.array([size]), expected.residual)[0], rel=0.08)
