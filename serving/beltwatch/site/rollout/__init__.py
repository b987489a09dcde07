"""Taking a new model into use at a running site, and going back."""
