"""Parse a command's arguments, with every setting as a flag where it takes settings."""

from collections.abc import Container
from dataclasses import field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from lipdyna.core.errors import InputError, unknown_name
from lipdyna.training.config import Config

HELP = {"-h", "--help"}
RunArgument = Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="RUN")]
EnvArgument = Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="ENV")]


def parse[T](command: str, options: type[T], arguments: list[str]) -> T:
    """`options` is a dataclass, whose docstrings are the help."""
    flags = [f"--{option.name.replace('_', '-')}" for option in fields(options)]  # type: ignore[arg-type]
    for flag in (argument.split("=")[0] for argument in arguments if argument.startswith("--")):
        if flag != "--help" and flag.replace("_", "-") not in flags:
            raise unknown_name("flag", flag, flags)
    return tyro.cli(
        options, prog=f"lipdyna {command}", args=arguments, config=(tyro.conf.FlagCreatePairsOff,)
    )


def parse_with_settings[T](
    command: str, options: type[T], arguments: list[str], listed: Container[str] | None = None
) -> tuple[T, Config]:
    """Also take `--config FILE.toml` and a flag per setting. Flags win over the file.

    The help leaves out settings that are not `listed`.
    """
    settings = [
        setting
        for setting in fields(Config)
        if listed is None or setting.name in listed or not HELP & {*arguments}
    ]
    toml = Annotated[Path | None, tyro.conf.arg(help="A TOML file of settings.", metavar="FILE")]
    extra: list[Any] = [("config", toml, field(default=None))]
    for setting in settings:
        rule = setting.metadata["rule"]
        choices = ",".join([*rule.choices, *["MODULE:NAME"] * rule.plug_in])
        metavar = {int: "INT", float: "FLOAT", bool: "{true,false}"}.get(setting.type, f"{{{choices}}}")  # type: ignore[arg-type]
        described = tyro.conf.arg(help=rule.help, metavar=metavar, help_behavior_hint="")
        extra.append((setting.name, Annotated[str | None, described], field(default=None)))
    namespace = {"__doc__": options.__doc__, "__module__": options.__module__}
    parsed: Any = parse(
        command, make_dataclass(command, extra, bases=(options,), namespace=namespace), arguments
    )
    base = Config.from_toml(parsed.config) if parsed.config else Config()
    typed = {
        setting.name: _typed(setting.name, setting.type, getattr(parsed, setting.name))
        for setting in fields(Config)
    }
    return parsed, base.updated(typed)


def _typed(name: str, kind: Any, text: str | None) -> Any:
    """Converted here rather than by tyro, so that 1e5 is a whole number and a mistake gets one line."""
    if text is None or kind not in (int, float, bool):
        return text
    if kind is bool:
        return {"true": True, "false": False}.get(text.lower(), text)
    try:
        number = float(text)
    except ValueError:
        raise InputError(f"{name} must be a number, not {text!r}") from None
    return int(number) if number.is_integer() else number
