"""From a query to its keywords and neighbours. `annotator` is the flow."""
