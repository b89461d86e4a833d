"""Actors, critics and the algorithms that train them."""
