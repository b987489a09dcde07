"""Reading, storing and splitting cameras' frames."""
