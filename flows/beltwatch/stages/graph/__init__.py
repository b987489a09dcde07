"""What the stages have in common: dvc.yaml itself, and a study's version of it."""
