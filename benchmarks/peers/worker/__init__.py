"""The peers themselves. This folder runs in RecTools' environment, and imports nothing of dht4rec."""
