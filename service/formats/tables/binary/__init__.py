"""A reader for each binary format. Each checks sizes before it unpacks the data."""
