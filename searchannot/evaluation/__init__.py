"""Measure the product: keywords against known text, and search error against pages read."""
