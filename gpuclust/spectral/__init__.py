"""Clusters from the slowest modes of a random walk on a graph of affinities."""
