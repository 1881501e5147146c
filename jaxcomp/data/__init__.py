"""On the host: the caller's data as checked, encoded rows."""
