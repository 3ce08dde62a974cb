"""Loaded models, their answers, and the threads that work them out."""
