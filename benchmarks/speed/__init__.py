"""`make speed`: beltwatch and Ultralytics side by side, on the same cores and frames."""
