"""Vectors in, neighbours out: a Multi-Index of 8 KB pages, searched under a page budget."""
