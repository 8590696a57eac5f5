"""What /metrics shows."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from newsjax.common.serving.messages import Receipt
from newsjax.common.serving.service import Service

_SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter("newsjax_requests", "Requests answered.", ["path", "status"], registry=registry)
        self._seconds = Histogram(
            "newsjax_request_seconds", "Time to answer.", ["path"], registry=registry, buckets=_SECONDS
        )
        self._rows = Counter(
            "newsjax_rows", "Rows received, written and left out.", ["path", "outcome"], registry=registry
        )
        self._model = Gauge("newsjax_model_info", "The run that is answering.", ["model"], registry=registry)
        self._latest = Gauge("newsjax_latest_event_timestamp_seconds", "Of the latest event.", registry=registry)

    def count(self, path: str, status: int, seconds: float, result: object) -> None:
        self._requests.labels(path, status).inc()
        self._seconds.labels(path).observe(seconds)
        if isinstance(result, Receipt):
            for outcome in result.__struct_fields__:
                self._rows.labels(path, outcome).inc(getattr(result, outcome))

    def text(self) -> bytes:
        self._model.clear()
        self._model.labels(self._service.live.name).set(1)
        self._latest.set(self._service.live.clock.span[1] / 1000)
        return generate_latest(self._registry)
