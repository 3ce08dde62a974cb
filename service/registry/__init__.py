"""The SQL database, which holds the truth about every model and job."""
