"""Which learners the default model combines, and how it weighs them."""
