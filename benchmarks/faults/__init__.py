"""Faults inflicted on real processes, and what the service does meanwhile."""
