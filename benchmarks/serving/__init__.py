"""What a prediction costs the server, beside MLServer and a bare ASGI app."""
