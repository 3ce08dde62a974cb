"""What every request passes through: the guard, its id, the metrics and the log."""
