"""The Prometheus metrics. No label holds an id of a user or an item."""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""When it is set as a worker starts, the worker counts in files there, and any worker reports the sum."""

SECONDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
OVERLOAD_REASONS = ("queue_full", "waited_too_long")
OBSERVE_EVERY_SECONDS = 0.05


class Observations:
    """A histogram's newest values. Observing them together later costs half as much."""

    def __init__(self, histogram: Histogram) -> None:
        self._histogram, self._values = histogram, list[float]()
        self.observe = self._values.append

    def hand_over(self) -> None:
        for value in self._values:
            self._histogram.observe(value)
        self._values.clear()


class Metrics(Collector):
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._observations: list[Observations] = []

        request_duration = self._histogram(
            "request_duration_seconds", "Time to answer a request.", SECONDS, "route", "method", "status"
        )
        stage_duration = self._histogram(
            "stage_duration_seconds", "Time that a batch spent in a stage.", SECONDS, "stage"
        )
        self.batch_size = self._gathered(
            self._histogram("batch_size", "Requests ranked together.", BATCH_SIZES)
        )
        self.overload = self._counter("overload_total", "Requests refused with 503 for load.", "reason")

        recommendations = self._counter("recommendations_total", "Lists served.", "source", "model_version")
        # Every request finds these by their labels, which costs as much as counting unless it is remembered.
        self.request_duration = cache(lambda *labels: self._gathered(request_duration.labels(*labels)))
        self.stage_duration = cache(lambda stage: self._gathered(stage_duration.labels(stage)))
        self.recommendations = cache(recommendations.labels)
        self.degraded = self._counter("degraded_total", "Lists served while the history could not be read.")
        self.model_rows = self._counter("model_rows_total", "Histories that ran through the network.")
        self.cache_hits = self._counter("cache_hits_total", "Histories whose interest vector was known.")

        self.events = self._counter("events_total", "Events accepted.")
        self.duplicate_events = self._counter("duplicate_events_total", "Events that were stored already.")
        self.unknown_item_events = self._counter(
            "unknown_item_events_total", "Posted events on items that the model was not trained on."
        )
        self.quality_checks = self._counter(
            "quality_checks_total", "Next events compared with the lists served.", "model_version"
        )
        self.quality_hits = self._counter(
            "quality_hits_total", "Next events that were in one of those lists.", "model_version"
        )
        self.scenario_gains = {
            figure: self._counter(f"scenario_{figure}_total", f"The {figure} of a scenario.", "scenario")
            for figure in ("lists", "clicks", "conversions", "revenue")
        }
        self.scenario_losses = {
            figure: self._counter(
                f"scenario_undone_{figure}_total", f"The {figure} that returns took back.", "scenario"
            )
            for figure in ("conversions", "revenue")
        }
        self.unrecorded = self._counter(
            "unrecorded_total", "Lists and events that attribution dropped, for want of the store.", "what"
        )

        self.model_swaps = self._counter("model_swaps_total", "Times that a worker changed its model.")
        self.model_refusals = self._counter("model_refusals_total", "Times that a worker refused a version.")
        self.model_info = Gauge(
            "dht4rec_model_info",
            "1 for each model that a worker serves.",
            ["version", "backend", "device"],
            registry=self._registry,
            multiprocess_mode="livemax",
        )
        self.model_created = self._lowest("model_created_timestamp_seconds", "When the model was written.")
        self.model_is_current = self._lowest("model_is_current", "0 while the current version is refused.")
        self.store_losses = self._counter("store_losses", "Times that the store came back empty or older.")
        self.store_up = self._lowest("store_up", "1 when the store answered its last check.")
        self.store_evicted_keys = Gauge(
            "dht4rec_store_evicted_keys",
            "Keys that Redis has dropped for want of memory, by its own count.",
            registry=self._registry,
            multiprocess_mode="livemax",
        )

        for reason in OVERLOAD_REASONS:
            self.overload.labels(reason)
        for what in ("list", "event"):
            self.unrecorded.labels(what)

    async def catch_up(self) -> None:
        """Call it often, and on the event loop that observes."""
        for observations in self._observations:
            observations.hand_over()

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        shared = SHARED_FOLDER_VARIABLE in os.environ
        for family in (MultiProcessCollector(None) if shared else self._registry).collect():
            # Workers cannot remove a shared series, so a retired model's is set to 0 and left out here.
            # Creation times are left out so that one worker and many give the same series.
            family.samples = [
                sample
                for sample in family.samples
                if (sample.value or family.name != "dht4rec_model_info")
                and not sample.name.endswith("_created")
            ]
            yield family

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"dht4rec_{name}", meaning, labels, registry=self._registry)

    def _histogram(self, name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
        return Histogram(f"dht4rec_{name}", meaning, labels, registry=self._registry, buckets=buckets)

    def _gathered(self, histogram: Histogram) -> Observations:
        self._observations.append(observations := Observations(histogram))
        return observations

    def _lowest(self, name: str, meaning: str) -> Gauge:
        """Return a gauge that reports the lowest value among the workers."""
        return Gauge(f"dht4rec_{name}", meaning, registry=self._registry, multiprocess_mode="livemin")
