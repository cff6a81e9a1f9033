"""Which features matter, which interact, and how."""
