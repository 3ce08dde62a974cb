"""The REST service: routes over a registry, a training pool and a store."""
