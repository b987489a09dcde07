"""Simulated conveyor cameras."""
