"""An environment's two spaces, and the conversions between its values and the agent's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from lipdyna.core.errors import InputError
from lipdyna.core.transitions import Batch, Transitions
from lipdyna.core.types import Array
from lipdyna.envs.layout import Layout, leaves

MAX_OBS_COLUMNS = 4096
MAX_ACTION_COLUMNS = 512
# Larger bounds, such as float32's maximum, stand for "no bound".
MAX_ACTION_BOUND = 1e15
# Squares of larger values overflow the networks' float32.
MAX_MAGNITUDE = 1e18
# A bound typed as 0.4 is a little off its float32 value.
BOUND_TOLERANCE = 1e-6
SUPPORTED_ACTIONS = "lipdyna supports continuous actions: floating-point Box spaces with finite bounds"


@dataclass(frozen=True)
class Interface:
    obs: Layout
    action: Layout
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    action_dtypes: tuple[str, ...]

    @classmethod
    def of(cls, observation_space: spaces.Space, action_space: spaces.Space) -> Self:
        boxes = [_bounded_box(space) for _, space in leaves(action_space)]
        obs, action = Layout.of(observation_space, "obs"), Layout.of(action_space, "action")
        for layout, limit in ((obs, MAX_OBS_COLUMNS), (action, MAX_ACTION_COLUMNS)):
            if not 0 < layout.size <= limit:
                raise InputError(
                    f"{layout.role} has {layout.size:,} columns; lipdyna supports 1 to {limit:,}"
                )
        low = tuple(bound for box in boxes for bound in box.low.ravel().tolist())
        high = tuple(bound for box in boxes for bound in box.high.ravel().tolist())
        if low == high:
            raise InputError("every action has low == high, so there is nothing to control")
        return cls(obs, action, low, high, tuple(str(box.dtype) for box in boxes))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        layouts = (Layout.from_json(stored[name]) for name in ("obs", "action"))
        bounds = (tuple(stored[name]) for name in ("action_low", "action_high", "action_dtypes"))
        return cls(*layouts, *bounds)  # type: ignore[arg-type]

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.array([self.action_low, self.action_high])

    @cached_property
    def centre(self) -> np.ndarray:
        return self.bounds.mean(axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        """The matrix from the agent's actions to offsets from the centre. It has no row where low == high."""
        half_range = (self.bounds[1] - self.bounds[0]) / 2
        return np.diag(half_range)[half_range > 0]

    @cached_property
    def _unspread(self) -> np.ndarray:
        return np.divide(1, self.spread, out=np.zeros_like(self.spread), where=self.spread > 0).T

    @property
    def free_actions(self) -> int:
        return len(self.spread)

    def scale_action(self, unit_action: Array) -> Array:
        """From [-1, 1] to a flat action in the user's units."""
        return (self.centre + unit_action @ self.spread).clip(self.bounds[0], self.bounds[1])

    def saturate(self, action: Any) -> Any:
        """Somebody else's action, checked and held within the bounds."""
        return self.shape_action(self.action.flatten(action).clip(*self.bounds))

    def shape_action(self, flat: np.ndarray) -> Any:
        """From flat actions to the declared structure, shape and dtype."""
        arrays, start = [], 0
        for field, dtype in zip(self.action.fields, self.action_dtypes, strict=True):
            part = flat[..., start : start + field.entries]
            arrays.append(part.reshape(flat.shape[:-1] + field.shape).astype(dtype))
            start += field.entries
        return self.action.nest(arrays)

    def transition(
        self, obs: Any, action: Any, reward: Any, next_obs: Any, terminated: Any, truncated: Any
    ) -> Transitions:
        """One step of the environment as a flat copy."""
        return Transitions(
            self.obs.flatten(obs)[None],
            self.action.flatten(action)[None],
            one_number(reward, "reward"),
            self.obs.flatten(next_obs)[None],
            one_number(terminated, "terminated").astype(bool),
            one_number(truncated, "truncated").astype(bool),
        )

    def first_fault(self, rows: Transitions) -> tuple[int, str] | None:
        """The index of a row that cannot be learned from, and why."""
        names = {"obs": self.obs, "next_obs": self.obs, "action": self.action}
        for field in ("obs", "action", "reward", "next_obs"):
            values = getattr(rows, field).reshape(len(rows), -1)
            usable = np.abs(values) <= MAX_MAGNITUDE
            if not usable.all():
                row, column = np.argwhere(~usable)[0]
                name = names[field].names[column] if field in names else field
                return int(
                    row
                ), f"{name} is {values[row, column]:g}, not a finite number within {MAX_MAGNITUDE:g}"
        low, high = self.bounds
        slack = BOUND_TOLERANCE * np.abs(self.bounds).max(axis=0)
        outside = (rows.action < low - slack) | (rows.action > high + slack)
        if outside.any():
            row, column = np.argwhere(outside)[0]
            value, name = rows.action[row, column], self.action.names[column]
            return int(row), f"{name} is {value:g}, outside its bounds [{low[column]:g}, {high[column]:g}]"
        return None

    def to_batch(self, rows: Transitions, columns: int) -> Batch:
        """The first `columns` of the observations, with actions in [-1, 1]."""
        action = ((rows.action - self.centre) @ self._unspread).clip(-1, 1)
        return Batch(rows.obs[:, :columns], action, rows.reward, rows.next_obs[:, :columns], rows.terminated)


def one_number(value: Any, name: str) -> np.ndarray:
    """A finite scalar, however it is wrapped, as an array of shape (1,)."""
    try:
        number = np.array(value, np.float64).reshape(1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be one number, not {value!r}") from error
    if not np.isfinite(number[0]):
        raise InputError(f"{name} is {value}")
    return number


def _bounded_box(space: spaces.Space) -> spaces.Box:
    if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
        raise InputError(f"the action space holds {space}; {SUPPORTED_ACTIONS}")
    if not (np.abs(np.array([space.low, space.high], np.float64)) <= MAX_ACTION_BOUND).all():
        raise InputError(f"the action space {space} is unbounded; {SUPPORTED_ACTIONS}")
    return space
