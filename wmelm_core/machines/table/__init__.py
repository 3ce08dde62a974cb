"""Machines for tables of many inputs: ridgelets, step nodes and their blend."""
