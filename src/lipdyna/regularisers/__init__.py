"""Ways to keep a critic smooth."""
