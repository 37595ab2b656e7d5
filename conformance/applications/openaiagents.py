"""The OpenAI Agents SDK, on the Responses API."""

from typing import Any

from agents import (
    Agent,
    ModelRetrySettings,
    ModelSettings,
    Runner,
    SQLiteSession,
    function_tool,
    retry_policies,
    set_default_openai_client,
)
from openai import AsyncOpenAI
from openai.types.responses import ResponseTextDeltaEvent

from applications.trip import FOLLOW_UP, QUESTION, find_hotel, get_weather

_WEATHER = function_tool(get_weather)


def _agent(model: str, name: str = "planner", **options: Any) -> Agent[None]:
    return Agent(name=name, model=model, **options)


async def _ask(agent: Agent[None], question: str, session: SQLiteSession | None = None) -> str:
    return str((await Runner.run(agent, question, session=session)).final_output)


async def toolloop(model: str) -> str:
    return await _ask(_agent(model, tools=[_WEATHER, function_tool(find_hotel)]), QUESTION)


async def subagent(model: str) -> str:
    research = _agent(model, "researcher", tools=[_WEATHER]).as_tool("research", "Research.")
    return await _ask(_agent(model, tools=[research]), QUESTION)


async def handoff(model: str) -> str:
    return await _ask(_agent(model, handoffs=[_agent(model, "researcher", tools=[_WEATHER])]), QUESTION)


async def streaming(model: str) -> str:
    events = Runner.run_streamed(_agent(model, tools=[_WEATHER]), QUESTION).stream_events()
    raw = [event.data async for event in events if event.type == "raw_response_event"]
    return "".join(data.delta for data in raw if isinstance(data, ResponseTextDeltaEvent))


async def retry(model: str) -> str:
    set_default_openai_client(AsyncOpenAI(max_retries=0), use_for_tracing=False)
    retrying = ModelRetrySettings(max_retries=2, policy=retry_policies.http_status([503]))
    return await _ask(_agent(model, tools=[_WEATHER], model_settings=ModelSettings(retry=retrying)), QUESTION)


async def twoturns(model: str) -> str:
    planner, session = _agent(model, tools=[_WEATHER]), SQLiteSession("trip")
    await _ask(planner, QUESTION, session)
    return await _ask(planner, FOLLOW_UP, session)
