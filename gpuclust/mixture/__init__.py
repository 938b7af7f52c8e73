"""Soft clustering: every row has a share in every cluster."""
