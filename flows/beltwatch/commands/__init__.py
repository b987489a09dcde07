"""The workspace's commands, one module each, and the templates."""
