"""Kinds of hidden node. A network is a sum of layers."""
