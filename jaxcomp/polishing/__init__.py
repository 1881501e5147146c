"""Local search that shortens a finished tour."""
