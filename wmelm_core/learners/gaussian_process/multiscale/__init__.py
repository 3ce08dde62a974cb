"""The multiscale kernel, for one to three inputs: Gaussians of ever finer widths, added up."""
