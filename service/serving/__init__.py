"""From a request's rows to a reply's bytes: loaded models and the wire formats."""
