import itertools
import math
import sys

import numpy as np
import pytest

from lipdyna import InputError
from lipdyna.analysis import theory

# kappa D^2 R^(2/3) = 0.5 * 4 * 4 = 8, and 8,000 samples give N^(2/3) = 400.
CONSTANTS = {"epsilon": 0.1, "state_size": 2, "entropy_scale": 8, "alpha": 0.5, "kappa": 0.5}
PROBLEM = theory.Assumptions(**CONSTANTS)
TASK = {"lipschitz": 10, "discount": 0.5, "max_reward": 3}
RUN = {"concentrability": 2, "regression_residual": 0.25, "iterations": 3}


def test_the_bounds_match_hand_computed_values():
    assert PROBLEM.model_error_bound(8000, delta=math.exp(-3)) == pytest.approx(0.1 + 8 * 3 / 400)
    assert PROBLEM.confidence(8000) == pytest.approx(0.993262053)  # 1 - e^-5
    # 0.25 * (4 * 0.993262053 + 36 * 0.006737947)
    assert PROBLEM.value_aware_error_bound(8000, **TASK) == pytest.approx(1.053903576)
    # 4 * (2 * (0.25 + 1.053903576) + 2 * 3 / 8)
    assert PROBLEM.suboptimality_bound(8000, **TASK, **RUN) == pytest.approx(13.43122861)
    assert PROBLEM.suboptimality_bound(8000, **TASK, **RUN | {"concentrability": math.inf}) == math.inf


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999999])
def test_samples_needed_is_the_first_count_that_reaches_the_confidence(confidence):
    samples = PROBLEM.samples_needed(confidence)
    assert PROBLEM.confidence(samples - 1) < confidence <= PROBLEM.confidence(samples)
    assert PROBLEM.model_error_bound(samples, 1 - confidence) == pytest.approx(2 * PROBLEM.epsilon, rel=0.01)


def test_empirical_norms():
    assert theory.empirical_norm([3, -4], 1) == pytest.approx(3.5)
    assert theory.empirical_norm([3, -4]) == pytest.approx(math.sqrt(12.5))
    assert theory.empirical_norm([3, -4, 9], math.inf, weights=[0.5, 0.5, 0]) == 4
    assert theory.empirical_norm([2, 4], weights=[0.75, 0.25]) == pytest.approx(math.sqrt(7))
    assert theory.empirical_norm([1e200, 1e200], 4) == pytest.approx(1e200)
    assert theory.empirical_norm([0, 0]) == 0


def test_rademacher_complexity_matches_a_sum_over_all_signs():
    values = np.random.default_rng(0).normal(size=(5, 8))
    signs = np.array(list(itertools.product([-1, 1], repeat=8)))
    exact = np.mean([max(function @ row / 8 for function in values) for row in signs])
    estimate = theory.rademacher_complexity(values)
    assert abs(estimate.mean - exact) < 3 * estimate.standard_error < 0.03 * exact
    assert theory.rademacher_complexity(signs, draws=5000) == (1, 0)


@pytest.mark.parametrize(("a", "b"), [(2, 3), (1e-20, 0), (1e30, 5), (0, 7), (0, 0)])
def test_the_fixed_point_of_a_root_plus_a_constant(a, b):
    expected = ((a + math.sqrt(a * a + 4 * b)) / 2) ** 2
    assert theory.sub_root_fixed_point(lambda r: a * math.sqrt(r) + b) == pytest.approx(expected, 1e-12, 0)


def random_mdp(seed, states, actions):
    rng = np.random.default_rng(seed)
    return rng.dirichlet([0.5] * states, (states, actions)), *rng.dirichlet([2] * states, 2)


def brute_force(kernel, start, data, steps):
    states, actions, _ = kernel.shape
    policies = [kernel[range(states), choice] for choice in itertools.product(range(actions), repeat=states)]
    futures = (np.linalg.multi_dot([start, *chain]) for chain in itertools.product(policies, repeat=steps))
    return max(math.sqrt((future / data) ** 2 @ data) for future in futures)


@pytest.mark.parametrize(("seed", "states", "actions"), [(0, 2, 3), (1, 3, 2), (2, 3, 2)])
def test_concentrability_matches_brute_force_and_its_bound_holds(monkeypatch, seed, states, actions):
    mdp = random_mdp(seed, states, actions)
    expected = [brute_force(*mdp, steps) for steps in (1, 2, 3)]
    searched = theory.concentrability(*mdp, discount=0.5)
    assert searched.exact_terms >= 3
    assert searched.terms[:3] == pytest.approx(expected)
    assert searched.lower <= searched.upper < 1.02 * searched.lower
    monkeypatch.setattr(sys.modules[theory.concentrability.__module__], "MAX_SEARCH_VALUES", 0)
    bounded = theory.concentrability(*mdp, discount=0.5)
    assert bounded.exact_terms == 0
    assert (np.array(bounded.terms) >= np.array(searched.terms) - 1e-12).all()
    assert bounded.lower <= searched.lower <= bounded.upper < 1.5 * searched.upper


@pytest.mark.parametrize("discount", [0, 0.9, 0.9999])
def test_concentrability_where_an_action_picks_the_next_state(discount):
    teleport = np.tile(np.eye(3), (3, 1, 1))
    result = theory.concentrability(teleport, [1, 0, 0], [0.5, 0.46, 0.04], discount)
    # Every c(k) is 1 / sqrt(0.04), and the printed weights sum to 1 - discount.
    assert result.upper == pytest.approx(5 * (1 - discount))
    assert result.lower == pytest.approx(result.upper) or discount > 0.99


def test_concentrability_is_infinite_only_if_a_state_without_data_can_be_reached():
    chain = np.eye(3)[[1, 2, 2]][:, None]
    assert theory.concentrability(chain, [1, 0, 0], [0.5, 0.5, 0], 0.5)[:2] == (math.inf, math.inf)
    assert theory.concentrability(chain, [1, 0, 0], [0, 0.75, 0.25], 0.5).upper == pytest.approx(
        0.25 * (1 / math.sqrt(0.75) + 2)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.Assumptions(**CONSTANTS | {"alpha": 1}), r"alpha must be a number in \(0, 1\)"),
        (lambda: theory.Assumptions(**CONSTANTS | {"epsilon": 0}).samples_needed(0.9), "epsilon 0"),
        (lambda: PROBLEM.confidence(math.nan), "samples"),
        (lambda: theory.empirical_norm([]), "non-empty"),
        (lambda: theory.empirical_norm([1, 2], weights=[1]), "2 values and 1 weights"),
        (lambda: theory.sub_root_fixed_point(lambda r: 2 * r), "not sub-root"),
        (lambda: theory.sub_root_fixed_point(lambda r: 2 / r), "not sub-root"),
        (lambda: theory.concentrability(np.ones((2, 1, 2)), [1, 0], [1, 0], 0.5), "sum to 1"),
        (lambda: theory.concentrability(np.ones((1, 1, 1)), [1, 0], [1, 0], 0.5), "same states"),
    ],
)
def test_values_outside_a_result_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
