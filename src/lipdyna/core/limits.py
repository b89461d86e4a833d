"""Limits that several layers share. It imports nothing, so that `--help` stays quick."""

MAX_ROWS = 20_000_000
