"""Step nodes: products of one-input Haar wavelets, grown a cluster at a time on the residual."""
