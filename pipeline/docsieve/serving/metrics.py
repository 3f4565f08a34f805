"""What `/metrics` tells Prometheus. No value is taken from a request, so the number of series is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_TEXTS = tuple(2**power for power in range(11))


class ServerMetrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("docsieve_requests", "Requests to classify.", ["status"], registry=registry)
        self.seconds = Histogram(
            "docsieve_request_seconds", "The time to answer such a request.", buckets=_SECONDS, registry=registry
        )
        self.queued = Gauge("docsieve_queued_texts", "Texts that wait for the model.", registry=registry)
        self.batch_texts = Histogram("docsieve_batch_texts", "Texts in a batch.", buckets=_TEXTS, registry=registry)
        self.predictions = Counter("docsieve_predictions", "Texts, by their first label.", ["label"], registry=registry)
        self.model = Info("docsieve_model", "The model that answers.", registry=registry)
        self.stale = Gauge("docsieve_model_stale", "1 while the folder's model fails to load.", registry=registry)
