"""params.yaml and the workspace's layout."""
