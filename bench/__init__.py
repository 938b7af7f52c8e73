"""Comparisons with peers, the check for a real GPU, and the asv suite."""
