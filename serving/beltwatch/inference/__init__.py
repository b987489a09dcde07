"""Bundles, belt geometry and the torch-free detector."""
