"""Compilation, linear algebra and geometry that know nothing of models."""
