"""Trees of merges."""
