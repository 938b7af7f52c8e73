"""Models as files of arrays and JSON."""
