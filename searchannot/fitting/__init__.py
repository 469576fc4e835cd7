"""Fit a collection's model to its pictures and their texts."""
