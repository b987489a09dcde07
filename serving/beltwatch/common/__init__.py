"""Plumbing that every package shares: errors, whole-file writes, YAML, names, parallel maps."""
