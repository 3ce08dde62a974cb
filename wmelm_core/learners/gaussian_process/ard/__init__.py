"""Bell nodes: a kernel ELM whose scales are chosen by their evidence."""
