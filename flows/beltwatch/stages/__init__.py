"""The stages of dvc.yaml, one module each. A stage is a plain function of the workspace."""
