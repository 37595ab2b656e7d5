"""Turns instrumentations on as their own docs do. Each is imported only when it is used."""

import os
import pkgutil

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

_INSTRUMENTORS = {
    "oi-adk": "openinference.instrumentation.google_adk:GoogleADKInstrumentor",
    "oi-agents": "openinference.instrumentation.openai_agents:OpenAIAgentsInstrumentor",
    "oi-anthropic": "openinference.instrumentation.anthropic:AnthropicInstrumentor",
    "oi-langchain": "openinference.instrumentation.langchain:LangChainInstrumentor",
    "oi-openai": "openinference.instrumentation.openai:OpenAIInstrumentor",
    "otel-agents": "opentelemetry.instrumentation.genai.openai_agents:OpenAIAgentsInstrumentor",
    "otel-genai": "opentelemetry.instrumentation.google_genai:GoogleGenAiSdkInstrumentor",
    "otel-langchain": "opentelemetry.instrumentation.genai.langchain:LangChainInstrumentor",
    "otel-openai": "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor",
}
_OPENLLMETRY_PREFIX = "openllmetry-"


def start(framework: str, instrumentations: list[str]) -> None:
    """Starts exporting to the endpoint that `genaiguard run` put in the environment."""
    if framework == "openaiagents":
        # The default processor uploads every trace to OpenAI.
        pkgutil.resolve_name("agents:set_trace_processors")([])
    openllmetry = [
        name.removeprefix(_OPENLLMETRY_PREFIX) for name in instrumentations if name.startswith(_OPENLLMETRY_PREFIX)
    ]
    if openllmetry:
        _start_openllmetry(openllmetry)
    else:
        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)
    for name in instrumentations:
        if name == "pydanticai":
            pkgutil.resolve_name("pydantic_ai:Agent").instrument_all()
        elif not name.startswith(_OPENLLMETRY_PREFIX):
            pkgutil.resolve_name(_INSTRUMENTORS[name])().instrument(raise_exception_on_conflict=True)


def _start_openllmetry(libraries: list[str]) -> None:
    from traceloop.sdk import Traceloop
    from traceloop.sdk.instruments import Instruments

    Traceloop.init(
        app_name=os.environ["OTEL_SERVICE_NAME"],
        api_endpoint=os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"],
        instruments={Instruments(library) for library in libraries},
        telemetry_enabled=False,
    )
