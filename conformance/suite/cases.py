"""Every stack, and the scenarios that it runs."""

from dataclasses import dataclass, field

SCENARIOS = {
    "toolloop": "The model asks for two tools in turn, then answers.",
    "subagent": "An agent calls another agent as a tool.",
    "handoff": "An agent hands the conversation to another, which calls a tool.",
    "streaming": "One tool call, with streamed replies.",
    "streamnousage": "One tool call, with streams that are not asked for their usage.",
    "retry": "One tool call; the second request fails with 503, is billed nothing, and is retried.",
    "twoturns": "Two questions in one conversation.",
}


@dataclass(frozen=True)
class Stack:
    name: str
    model: str
    instrumentations: tuple[str, ...]
    scenarios: tuple[str, ...]
    # Scenarios that also run beneath a span of the application.
    with_app_root: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def framework(self) -> str:
        return self.name.partition("_")[0]

    @property
    def environment(self) -> str:
        # ADK's pins conflict with the other frameworks'.
        return "adk" if self.framework == "adk" else "agents"


@dataclass(frozen=True)
class Case:
    stack: Stack
    scenario: str
    app_root: bool

    @property
    def name(self) -> str:
        return f"{self.stack.name}-{self.scenario}" + ("-approot" if self.app_root else "")

    @property
    def about(self) -> str:
        return SCENARIOS[self.scenario] + (" All is beneath a span of the application." if self.app_root else "")

    @property
    def failing_request(self) -> int | None:
        return 2 if self.scenario == "retry" else None


_ALL = ("toolloop", "subagent", "streaming", "retry", "twoturns")
_BRIEF = ("toolloop", "streaming")
_GPT = "gpt-5-mini"
_OPENAI = f"openai:{_GPT}"
_ANTHROPIC = "anthropic:claude-sonnet-4-5"
_GEMINI = "gemini-2.5-flash"
_GEMINI_WITH_CALL_IDS = "gemini-3-flash-preview"

_STACKS = (
    Stack("pydanticai", _OPENAI, ("pydanticai",), _ALL, ("twoturns",)),
    Stack("pydanticai_anthropic", _ANTHROPIC, ("pydanticai",), _BRIEF),
    Stack("pydanticai_otelopenai", _OPENAI, ("pydanticai", "otel-openai"), _BRIEF),
    Stack("langgraph_openinference", _OPENAI, ("oi-langchain",), (*_ALL, "streamnousage")),
    Stack("langgraph_openinference_oiopenai", _OPENAI, ("oi-langchain", "oi-openai"), _ALL, _BRIEF),
    Stack("langgraph_openinference_oianthropic", _ANTHROPIC, ("oi-langchain", "oi-anthropic"), _BRIEF),
    Stack("langgraph_openllmetry", _OPENAI, ("openllmetry-langchain",), (*_ALL, "streamnousage")),
    Stack(
        "langgraph_openllmetry_tlopenai", _OPENAI, ("openllmetry-langchain", "openllmetry-openai"), _ALL, ("streaming",)
    ),
    Stack("langgraph_openllmetry_tlanthropic", _ANTHROPIC, ("openllmetry-langchain", "openllmetry-anthropic"), _BRIEF),
    Stack("langgraph_openllmetry_otelopenai", _OPENAI, ("openllmetry-langchain", "otel-openai"), _BRIEF),
    Stack("langgraph_otel_otelopenai", _OPENAI, ("otel-langchain", "otel-openai"), _BRIEF, ("streaming",)),
    Stack("openaiagents_openinference", _GPT, ("oi-agents",), (*_ALL, "handoff")),
    Stack("openaiagents_openinference_oiopenai", _GPT, ("oi-agents", "oi-openai"), _BRIEF),
    Stack("openaiagents_otel_otelopenai", _GPT, ("otel-agents", "otel-openai"), (*_ALL, "handoff")),
    Stack("openaiagents_openllmetry_tlopenai", _GPT, ("openllmetry-openai_agents", "openllmetry-openai"), _BRIEF),
    Stack("adk", _GEMINI, (), (*_ALL, "handoff"), ("twoturns",)),
    Stack("adk_gemini3", _GEMINI_WITH_CALL_IDS, (), ("toolloop",)),
    Stack(
        "adk_gemini3_content",
        _GEMINI_WITH_CALL_IDS,
        (),
        ("toolloop",),
        variables={"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"},
    ),
    Stack("adk_otelgenai", _GEMINI, ("otel-genai",), _BRIEF),
    Stack("adk_schema1", _GEMINI, (), (*_BRIEF, "handoff"), variables={"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"}),
    Stack("adk_openinference", _GEMINI, ("oi-adk",), (*_BRIEF, "subagent")),
)

CASES = [
    Case(stack, scenario, app_root)
    for stack in _STACKS
    for app_root, scenarios in ((False, stack.scenarios), (True, stack.with_app_root))
    for scenario in scenarios
]
