"""Trainable detectors. Only this package imports torch."""
