"""Settings, the agent and the loops that drive it."""
