"""What tools may touch, and what must never be shown."""
