"""The whole job on simulated cameras, run as a user would run it."""
