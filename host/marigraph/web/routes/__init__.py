"""The HTTP routes. Each module has a `router`, which `web.app` includes. A route's docstring is its public manual."""
