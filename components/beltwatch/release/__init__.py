"""Packaging the champion."""
