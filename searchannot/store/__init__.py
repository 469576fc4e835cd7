"""A collection on disk. `opening.open_store` reads one, and `opening.changing` changes one."""
