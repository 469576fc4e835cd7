"""From a query to its keywords and neighbours. `annotator` is the flow, and `pipeline` sets it up for a call."""
