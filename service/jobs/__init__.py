"""From an accepted table to a saved model: intake, dispatch, and the work on Dask."""
