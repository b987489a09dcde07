"""The stages of dvc.yaml. Each is a plain function of the workspace."""
