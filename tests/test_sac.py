"""The actor's density and SAC's equations, on networks set by hand."""

import gymnasium as gym
import numpy as np
import pytest

from lipdyna import Config
from lipdyna.core.mlp import MLP, Layer
from lipdyna.core.scaling import Scales
from lipdyna.core.transitions import Batch
from lipdyna.envs.interface import Interface
from lipdyna.learners.actor import Actor
from lipdyna.learners.sac import HorizonSchedule, Sac
from lipdyna.training.assembly import build_actor_critic
from lipdyna.training.resolve import resolve

ZEROS = np.zeros((2, 1), np.float32)
BATCH = Batch(ZEROS, ZEROS, np.float32([1, 1]), ZEROS, terminated=np.float32([0, 1]))
SCALES = Scales.fit(BATCH, np.zeros(1), standardise=False)
# Of a standard normal at zero, where tanh has slope 1.
LOG_DENSITY = -0.5 * np.log(2 * np.pi)


def constant(inputs, *outputs):
    return (Layer(np.zeros((inputs, len(outputs)), np.float32), np.float32(outputs)),)


@pytest.fixture
def sac():
    interface = Interface.of(gym.spaces.Box(-1, 1), gym.spaces.Box(-1, 1))
    given = Config(method="sac", depth=0, discount=0.9, initial_temperature=0.5, target_rate=0.25)
    return Sac(build_actor_critic(resolve(given, interface, None, None), interface), batch_size=2)


@pytest.fixture
def networks(sac):
    fresh = sac.actor_critic.init(np.random.default_rng(0))
    return fresh._replace(
        actor=fresh.actor._replace(params=constant(1, 0, 0)),
        critics=fresh.critics._replace(params=(constant(2, 7), constant(2, 6))),
        target_critics=(constant(2, 3), constant(2, 10)),
    )


@pytest.mark.parametrize("smooth_bounds", [False, True])
@pytest.mark.parametrize(("mean", "spread"), [(0, 0), (1.5, -1), (-0.5, 0.2)])
def test_the_squashed_density_integrates_to_one(mean, spread, smooth_bounds):
    noise = np.linspace(-6, 6, 20_001)[:, None]
    actor = Actor(MLP(()), smooth_bounds)
    action, log_density = actor.sample(constant(1, mean, spread), np.zeros_like(noise), noise)
    assert np.trapezoid(np.exp(log_density), action[:, 0]) == pytest.approx(1, abs=1e-3)


def test_the_target_takes_the_lower_target_critic_and_stops_at_a_terminal(sac, networks):
    target = sac.soft_target(networks, SCALES, BATCH, ZEROS)
    assert target == pytest.approx([1 + 0.9 * (3 - 0.5 * LOG_DENSITY), 1])


def test_the_actor_is_judged_by_the_lower_critic(sac, networks):
    loss, entropy = sac.actor_loss(networks.actor.params, networks, SCALES, ZEROS, ZEROS)
    assert (loss, entropy) == pytest.approx((0.5 * LOG_DENSITY - 6, -LOG_DENSITY))


def test_the_targets_move_towards_the_critics(sac, networks):
    targets = sac.actor_critic.step_targets(networks).target_critics
    assert [layers[0].bias.item() for layers in targets] == [4, 9]


def test_the_temperature_steers_the_entropy_to_its_target(sac, networks):
    core = sac.actor_critic
    above, below = (core.step_temperature(networks, core.entropy_target + gap) for gap in (1, -1))
    assert above.temperature < 0.5 < below.temperature


def test_the_horizon_grows_linearly_between_its_steps():
    hopper = HorizonSchedule(1, 15, 20_000, 150_000)
    assert [hopper.at(step) for step in (0, 20_000, 85_000, 150_000, 10**6)] == [1, 1, 8, 15, 15]
