"""One reader per label format. Each reports into a `Source`."""
