"""The store in Redis: standalone, behind Sentinel, or a Cluster."""
