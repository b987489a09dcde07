"""A running site: its cameras, events, outputs, console and rollouts."""
