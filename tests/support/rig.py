"""A real site with its broker and cameras. The benchmarks run the same one, so it lies there."""

from rig import *  # noqa: F403, TID251
