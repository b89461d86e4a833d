"""Time the import of logs of two sizes, beside polars reading the same file unchecked.

Ten times the rows should cost about ten times as much. Run: python benchmarks/logs.py [--rows N]
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from gymnasium import spaces

import lipdyna
from lipdyna.storage.logs.reading import read_logs

EPISODE_ROWS = 1000
WRITERS = {
    "log.csv": pl.DataFrame.write_csv,
    "commas.csv": lambda table, path: path.write_text(table.write_csv(separator=";").replace(".", ",")),
    "log.parquet": pl.DataFrame.write_parquet,
}


def random_log(rows: int, obs: int, actions: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    names = [*(f"obs_{i}" for i in range(obs)), *(f"action_{i}" for i in range(actions)), "reward"]
    episode, step = np.divmod(np.arange(rows), EPISODE_ROWS)
    values = {name: rng.uniform(-1, 1, rows).round(6) for name in names}
    return pl.DataFrame({"episode": episode, "time": step / 50} | values)


def cpu_seconds(function, *arguments) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def measure(table: pl.DataFrame, name: str, both_spaces: list[spaces.Box]) -> dict[str, float]:
    with (
        tempfile.TemporaryDirectory() as folder,
        lipdyna.Agent(*both_spaces, out=Path(folder, "run")) as agent,
    ):
        path = Path(folder, name)
        WRITERS[name](table, path)
        options = {"separator": ";", "decimal_comma": True} if name == "commas.csv" else {}
        unchecked = pl.read_parquet if name == "log.parquet" else lambda path: pl.read_csv(path, **options)
        return {
            "polars": cpu_seconds(unchecked, path),
            "read": cpu_seconds(read_logs, path, agent.interface),
            "import": cpu_seconds(agent.add_logs, path),
            "again": cpu_seconds(agent.add_logs, path),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--obs", type=int, default=11)
    parser.add_argument("--actions", type=int, default=3)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    table = random_log(options.rows, options.obs, options.actions)
    both_spaces = [spaces.Box(-1, 1, (size,)) for size in (options.obs, options.actions)]
    print(f"CPU seconds for {options.rows:,} rows, and the ratio to a tenth of the rows")
    for name in WRITERS:
        small, large = (
            measure(table[:rows], name, both_spaces) for rows in (options.rows // 10, options.rows)
        )
        times = (f"{step} {seconds:5.2f} ({seconds / small[step]:4.1f}x)" for step, seconds in large.items())
        print(f"{name:<12}", *times, f"read/polars {large['read'] / large['polars']:.1f}x", sep="  ")


if __name__ == "__main__":
    main()
