"""A reader for each binary format. Each checks the unpacked size before it unpacks anything."""
