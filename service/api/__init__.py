"""The HTTP routes: thin layers over the registry, the store and the library."""
