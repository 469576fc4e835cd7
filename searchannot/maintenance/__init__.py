"""Change a collection: build it, remove from it, compact it, and check and repair it."""
