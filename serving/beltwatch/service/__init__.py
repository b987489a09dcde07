"""The HTTP API: its routes, who may call them, how many at once, and the Bento's service."""
