"""Logged data: tables, Minari data sets and other runs, read as transitions."""
