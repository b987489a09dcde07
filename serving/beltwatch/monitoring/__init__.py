"""From frames to alarms and camera health. A site and the gate both run this."""
