"""The flags that name logs and their columns."""

from dataclasses import dataclass, field, fields
from typing import Annotated

import tyro

from lipdyna.core.errors import InputError
from lipdyna.core.importing import import_object
from lipdyna.storage.logs.source import Log

# Appending, so that a second --data adds to the first and does not replace it.
Paths = Annotated[
    tyro.conf.UseAppendAction[list[list[str]]], tyro.conf.arg(metavar="LOG...", help_behavior_hint="")
]
Names = Annotated[tuple[str, ...] | None, tyro.conf.arg(metavar="NAME...", help_behavior_hint="")]
Name = Annotated[str | None, tyro.conf.arg(metavar="NAME", help_behavior_hint="")]
Function = Annotated[str | None, tyro.conf.arg(metavar="MODULE:NAME", help_behavior_hint="")]


@dataclass(kw_only=True)
class LogOptions:
    """A base class for the options of a command that takes logs."""

    data: Paths = field(default_factory=list)
    """Logs to learn from: CSV, TSV or Parquet files, Minari data sets and run folders."""
    obs_columns: Names = None
    """The observation's columns, in the order of its space. By default obs_0, obs_1..."""
    action_columns: Names = None
    """The action's columns. By default action_0, action_1..."""
    next_obs_columns: Names = None
    """The next observation's columns. By default next_obs_0..., or else the next row's observation."""
    reward_column: Name = None
    """By default reward."""
    reward_function: Function = None
    """A function(obs, action, next_obs) that gives each logged transition its reward."""
    terminated_column: Name = None
    """Flags the rows whose action ended the task. By default terminated."""
    truncated_column: Name = None
    """Flags the rows after which an episode was cut short. By default truncated."""
    episode_column: Name = None
    """Changes from one episode to the next. By default episode."""
    time_column: Name = None
    """Shows gaps. By default time, time_s, t, step or timestamp; "" for none."""
    data_encoding: Name = None
    """The encoding of CSV and TSV files, such as cp1252 or utf-16. By default UTF-8."""

    def logs(self) -> list[Log]:
        """What `data=` takes."""
        paths = [path for group in self.data for path in group]
        if self.data and not paths:
            raise InputError("--data needs at least one log")
        for option in fields(LogOptions)[1:]:
            if not paths and getattr(self, option.name) is not None:
                raise InputError(f"--{option.name.replace('_', '-')} describes logs, so it needs --data")
        if self.reward_function and self.reward_column:
            raise InputError("give either --reward-column or --reward-function")
        return [
            Log(
                path,
                obs=self.obs_columns,
                action=self.action_columns,
                next_obs=self.next_obs_columns,
                reward=import_object(self.reward_function) if self.reward_function else self.reward_column,
                terminated=self.terminated_column,
                truncated=self.truncated_column,
                episode=self.episode_column,
                time=self.time_column,
                encoding=self.data_encoding or Log.encoding,
            )
            for path in paths
        ]
