"""Clusters as dense regions, found without storing any neighbourhood."""
