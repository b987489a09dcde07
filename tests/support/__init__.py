"""All that tests share."""
