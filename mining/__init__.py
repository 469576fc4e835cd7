"""Neighbours' texts in, ranked phrases out: search-result clustering, concepts, and P1/P2."""
