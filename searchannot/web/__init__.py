"""The review page and the JSON API. They need the extra `web`."""
