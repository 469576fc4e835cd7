"""Long jobs: shared between workers, and resumed after any interruption."""
