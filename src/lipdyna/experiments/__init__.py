"""Sweeps, their statistics and reports, and the paper's experiments."""
