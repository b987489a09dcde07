"""Fits a new camera from unlabelled frames, without training."""
