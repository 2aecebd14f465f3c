"""The HTML report of a training run: one file, with no script and nothing to fetch."""

from dht4rec.training.report.page import render_report

__all__ = ["render_report"]
