"""Measurements of a model and its critics, and the paper's theory."""
