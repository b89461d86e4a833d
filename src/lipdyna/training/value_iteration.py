"""`value_iteration`: the paper's Algorithm 1, from transitions to an evaluated policy."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from lipdyna.core.errors import InputError
from lipdyna.core.transitions import Transitions
from lipdyna.envs.interface import Interface
from lipdyna.envs.making import EnvSource, is_stock_simulator, opened, registered_id, time_limit
from lipdyna.envs.tasks import TASKS
from lipdyna.storage.folder import RunFolder
from lipdyna.storage.logs.source import LogSources
from lipdyna.training.config import Config
from lipdyna.training.evaluation import env_of, play
from lipdyna.training.fitted_problem import FittedProblem, Solution
from lipdyna.training.fixed_data import PENDULUMS, draw_transitions, stored_transitions
from lipdyna.training.iteration_settings import DEFAULTS, PENDULUM_DEFAULTS, Iterations, require_used
from lipdyna.training.resolve import resolve
from lipdyna.training.run import Run, load

type Source = EnvSource | Run | Path


def value_iteration(
    env: Source,
    config: Config | None = None,
    *,
    data: Transitions | LogSources = None,
    iterations: int = Iterations.iterations,
    inner_steps: int = Iterations.inner_steps,
    **settings: Any,
) -> Solution:
    """Fit a model to `steps` transitions of `env`, or to `data`, and do value iteration in that model.

    In place of an environment, a stored run supplies its own transitions.
    """
    plan = Iterations(iterations=iterations, inner_steps=inner_steps)
    with solver(env, (config or Config()).updated(settings), data, plan) as solve:
        return solve()


@contextmanager
def solver(
    source: Source, given: Config, data: Transitions | LogSources, plan: Iterations
) -> Iterator[Callable[..., Solution]]:
    """`solve(**settings)`, which may be called many times on one fitted model."""
    require_used(given)
    with ExitStack() as stack:
        run = _as_run(source)
        env: gym.Env | None = None
        if run is None:
            env = stack.enter_context(opened(source))  # type: ignore[arg-type]
            interface, task_id = Interface.of(env.observation_space, env.action_space), registered_id(env)
        else:
            interface, task_id = run.manifest.interface, run.manifest.task
            if task_id in gym.registry:
                env = stack.enter_context(opened(env_of(run)))
        # Episodes on the user's own system are played only when asked for.
        episodes = {} if env is not None and is_stock_simulator(env) else {"eval_episodes": 0}
        defaults: dict[str, Any] = DEFAULTS | episodes | (PENDULUM_DEFAULTS if task_id in PENDULUMS else {})
        task, chosen = TASKS.get(task_id or ""), Config(**defaults).updated(given.given())
        config = resolve(chosen, interface, task, time_limit(env) if env else None)
        if config.eval_episodes and env is None:
            raise InputError("eval_episodes needs an environment: give that, and the run as data")
        plan = plan.checked(config)
        problem = FittedProblem(config, interface, task)
        stored = [] if run is None else [run.transitions]
        stored += stored_transitions(data, interface)
        if stored and given.steps is not None:
            raise InputError("steps is the number of transitions to draw, so it cannot go with stored ones")
        problem.require_enough(sum(map(len, stored)) if stored else config.steps)
        if env is not None and not stored:
            stored = [draw_transitions(env, config)]
        problem.fit(Transitions.concatenate(stored))

        def solve(**settings: Any) -> Solution:
            solution = problem.solve(config.updated(settings), plan)
            if env is None or not config.eval_episodes:
                return solution
            played = play(solution.policy, env, config.eval_episodes, config.seed, config.max_episode_steps)
            return replace(solution, returns=played.returns)

        yield solve


def _as_run(source: Source) -> Run | None:
    if isinstance(source, Path) or (isinstance(source, str) and RunFolder(source).config.is_file()):
        return load(source)
    return source if isinstance(source, Run) else None
