"""The `beltwatch` command."""
