"""Arrays, networks and errors that every other layer uses."""
