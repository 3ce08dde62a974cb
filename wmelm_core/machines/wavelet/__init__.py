"""The adaptive WM-ELM, for one to three inputs."""
