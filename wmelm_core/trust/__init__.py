"""How far to trust a prediction: the data's reach, the local noise, and the rule beyond."""
