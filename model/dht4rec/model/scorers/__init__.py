"""Ways to find the trained items with the highest scores: a scan, an index, or torch on a GPU."""
