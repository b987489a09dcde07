"""Commissioning, alarms and health on real video."""
