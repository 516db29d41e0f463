"""What the indicators are, and how they follow from a level history. No I/O."""
