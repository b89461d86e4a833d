"""Continuous controllers from very few real samples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lipdyna.core.errors import DivergenceError as DivergenceError
    from lipdyna.core.errors import InputError as InputError
    from lipdyna.core.errors import LipdynaError as LipdynaError
    from lipdyna.core.errors import StorageError as StorageError
    from lipdyna.core.transitions import Transitions as Transitions
    from lipdyna.dynamics.models import Model as Model
    from lipdyna.learners.policy import Policy as Policy
    from lipdyna.regularisers.base import CriticView as CriticView
    from lipdyna.regularisers.base import Regulariser as Regulariser
    from lipdyna.storage.logs.source import Log as Log
    from lipdyna.training.agent import Agent as Agent
    from lipdyna.training.config import Config as Config
    from lipdyna.training.diagnosing import diagnose as diagnose
    from lipdyna.training.evaluation import evaluate as evaluate
    from lipdyna.training.exporting import export as export
    from lipdyna.training.loop import train as train
    from lipdyna.training.run import Run as Run
    from lipdyna.training.run import load as load
    from lipdyna.training.value_iteration import value_iteration as value_iteration

# Imported on first use: `--help` and `load` should not wait for JAX.
_HOMES = {
    "Agent": "training.agent",
    "Config": "training.config",
    "CriticView": "regularisers.base",
    "DivergenceError": "core.errors",
    "InputError": "core.errors",
    "LipdynaError": "core.errors",
    "Log": "storage.logs.source",
    "Model": "dynamics.models",
    "Policy": "learners.policy",
    "Regulariser": "regularisers.base",
    "Run": "training.run",
    "StorageError": "core.errors",
    "Transitions": "core.transitions",
    "diagnose": "training.diagnosing",
    "evaluate": "training.evaluation",
    "export": "training.exporting",
    "load": "training.run",
    "train": "training.loop",
    "value_iteration": "training.value_iteration",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lipdyna' has no attribute {name!r}")
    return getattr(import_module(f"lipdyna.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
