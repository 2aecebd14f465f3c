"""The command line: the only part that knows both training and the service."""
