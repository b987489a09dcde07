"""What the trainers see: seeded transforms applied on load."""
