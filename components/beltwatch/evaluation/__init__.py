"""Scoring bundles, and the gate."""
