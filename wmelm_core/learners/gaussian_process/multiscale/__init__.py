"""A sum of squared-exponential kernels at dyadic scales, for one to three inputs."""
