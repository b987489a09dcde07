"""Starts and supervises servers, workers and stages."""
