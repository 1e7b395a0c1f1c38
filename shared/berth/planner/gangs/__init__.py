"""Places a tree of pod groups whole, or not at all."""
