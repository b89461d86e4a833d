"""A small gantry crane in SI units, and the PID controller that runs it today."""

import gymnasium as gym
import numpy as np

TROLLEY_KG, LOAD_KG, ROPE_M, GRAVITY, FRICTION_N_S_PER_M = 10.0, 2.0, 1.0, 9.81, 2.0
MAX_FORCE_N, STEP_S, SUBSTEPS, EPISODE_STEPS = 40.0, 0.1, 10, 60
# Standard deviations of the sensors' noise: position, speed, angle, angular rate.
SENSOR_NOISE = np.array([0.001, 0.002, 0.001, 0.002])

OBSERVATION_SPACE = gym.spaces.Box(-np.inf, np.inf, (4,), np.float64)
ACTION_SPACE = gym.spaces.Box(-MAX_FORCE_N, MAX_FORCE_N, (1,), np.float64)


def reward(obs, action, next_obs):
    """Minus the metres by which the trolley is off target and the load swings, and a little for effort."""
    position, _, angle, _ = next_obs
    return -(abs(position) + ROPE_M * abs(angle) + 0.1 * (action[0] / MAX_FORCE_N) ** 2)


def advance(state, force):
    position, speed, angle, rate = state
    for _ in range(SUBSTEPS):
        sin, cos = np.sin(angle), np.cos(angle)
        pull = LOAD_KG * sin * (ROPE_M * rate**2 + GRAVITY * cos)
        acceleration = (force - FRICTION_N_S_PER_M * speed + pull) / (TROLLEY_KG + LOAD_KG * sin**2)
        speed = speed + acceleration * STEP_S / SUBSTEPS
        rate = rate - (acceleration * cos + GRAVITY * sin) / ROPE_M * STEP_S / SUBSTEPS
        position, angle = position + speed * STEP_S / SUBSTEPS, angle + rate * STEP_S / SUBSTEPS
    return np.array([position, speed, angle, rate])


class Crane(gym.Env):
    """Bring the trolley to position 0, with the load hanging still."""

    observation_space, action_space = OBSERVATION_SPACE, ACTION_SPACE

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = self.np_random.uniform(-1, 1, 4) * [1.0, 0.0, 0.3, 0.0], 0
        self.obs = self.np_random.normal(self.state, SENSOR_NOISE)
        return self.obs, {}

    def step(self, action):
        self.state, self.steps = advance(self.state, action[0]), self.steps + 1
        before, self.obs = self.obs, self.np_random.normal(self.state, SENSOR_NOISE)
        return self.obs, reward(before, action, self.obs), False, self.steps == EPISODE_STEPS, {}


class PID:
    """On the trolley's position, for one episode. The gains are those of `tuned_gains`."""

    def __init__(self, gains=(35.0, 0.0, 30.0)):
        self.gains, self.integral = gains, 0.0

    def __call__(self, obs):
        proportional, integral, derivative = self.gains
        self.integral = self.integral + obs[0] * STEP_S
        force = -(proportional * obs[0] + integral * self.integral + derivative * obs[1])
        return np.clip([force], -MAX_FORCE_N, MAX_FORCE_N)


def tuned_gains():
    """The best gains of a grid, on the true plant and the same reward, so that the PID is a fair rival."""
    grid = np.meshgrid(np.arange(10, 301, 5.0), [0, 0.3, 1, 3, 10, 30], np.arange(5, 151, 5.0))
    gains = np.reshape(grid, (3, -1, 1))
    env = Crane()
    state, pid, total = np.transpose([env.reset(seed=seed)[0] for seed in range(10)]), PID(gains), 0
    for _ in range(EPISODE_STEPS):
        action = pid(state)
        before, state = state, advance(state, action[0])
        total += reward(before, action, state)
    return tuple(gains[:, total.mean(axis=1).argmax(), 0].tolist())


if __name__ == "__main__":
    print("P, I, D =", tuned_gains())
