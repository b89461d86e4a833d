"""The report's estimates, against hand-computed values and SciPy."""

import numpy as np
import pytest
from scipy import stats

from lipdyna.experiments.statistics import (
    interquartile_mean,
    iqm_band,
    probability_of_improvement,
    stratified_iqm,
)

SCORES = np.random.default_rng(1).lognormal(size=(2, 20))


def test_the_interquartile_mean_is_the_middle_half():
    np.testing.assert_allclose(interquartile_mean(SCORES), stats.trim_mean(SCORES, 0.25, axis=1))
    # Of three scores, the middle half is all of the second and a quarter of each of the others.
    assert interquartile_mean(np.array([12.0, 0, 3])) == pytest.approx((0 + 3 + 12 / 4) / 1.5)


def test_intervals_match_scipys_percentile_bootstrap():
    def trimmed(scores, axis):
        return stats.trim_mean(scores, 0.25, axis=axis)

    expected = stats.bootstrap([SCORES[0]], trimmed, method="percentile", random_state=0).confidence_interval
    np.testing.assert_allclose(stratified_iqm([SCORES[0]])[1:], expected, rtol=0.04)
    np.testing.assert_allclose(iqm_band(SCORES)[1:, 0], expected, rtol=0.04)


def test_the_bootstrap_draws_seeds_and_not_tasks_and_each_task_weighs_the_same():
    assert stratified_iqm([np.zeros(2), np.ones(10)]) == pytest.approx((0.5, 0.5, 0.5))


def test_one_seed_has_no_interval():
    value, *interval = stratified_iqm([np.array([3.0])])
    assert value == 3 and np.isnan(interval).all()


def test_probability_of_improvement_is_mann_whitneys_share_averaged_over_tasks():
    ours, theirs = SCORES[0].round(), SCORES[1, :7].round()  # with ties
    share = stats.mannwhitneyu(ours, theirs).statistic / (20 * 7)
    value, low, high = probability_of_improvement([ours, np.ones(2)], [theirs, np.zeros(2)])
    assert value == pytest.approx((share + 1) / 2)
    assert 0.5 < low < value < high < 1
