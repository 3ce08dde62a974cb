"""Decoding of everything that clients send, and encoding of the replies."""
