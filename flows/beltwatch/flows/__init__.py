"""Pipeline stages, Prefect flows and the workspace's commands."""
