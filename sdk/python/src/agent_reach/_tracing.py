from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ._errors import ReachError

_W3C = TraceContextTextMapPropagator()
_TRACER = trace.get_tracer("agent-reach")


@contextmanager
def client_span(name: str, attributes: dict[str, str]) -> Iterator[dict[str, str]]:
    """Gives the headers that carry the span to the server."""
    with _span(name, SpanKind.CLIENT, attributes, None):
        headers: dict[str, str] = {}
        _W3C.inject(headers)
        yield headers


@contextmanager
def handler_span(
    name: str, attributes: dict[str, str], traceparent: str, tracestate: str
) -> Iterator[Callable[[str], None]]:
    """Gives a function that marks the span as failed, with a reason."""
    parent = _W3C.extract({"traceparent": traceparent, "tracestate": tracestate}, Context())
    with _span(name, SpanKind.CONSUMER, attributes, parent) as span:
        yield lambda reason: _mark_failed(span, reason)


def _mark_failed(span: trace.Span, reason: str) -> None:
    span.set_status(StatusCode.ERROR, reason)
    span.set_attribute("error.type", reason)


@contextmanager
def _span(name: str, kind: SpanKind, attributes: dict[str, str], parent: Context | None) -> Iterator[trace.Span]:
    span = _TRACER.start_span(name, parent, kind, attributes)
    # With no OpenTelemetry SDK in the process, the parent's trace is still handed on.
    current = span if span.get_span_context().is_valid else trace.get_current_span(parent)
    try:
        with trace.use_span(current, record_exception=False, set_status_on_exception=False):
            yield span
    except Exception as error:
        # Only the reason is recorded, because a message may quote a param.
        _mark_failed(span, error.reason if isinstance(error, ReachError) else type(error).__name__)
        raise
    finally:
        span.end()
