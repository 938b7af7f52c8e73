"""Methods that stand for each cluster by one point."""
