"""Local wavelet nodes, grown where the residual asks for them and then refined."""
