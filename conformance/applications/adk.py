"""Google's Agent Development Kit, on Gemini."""

from typing import Any

from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode  # type: ignore[attr-defined]
from google.adk.models.google_llm import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.genai import types

from applications.trip import FOLLOW_UP, QUESTION, find_hotel, get_weather


def _agent(model: str | Gemini, name: str = "planner", **options: Any) -> LlmAgent:
    return LlmAgent(name=name, model=model, **options)


async def _ask(agent: LlmAgent, *questions: str, mode: StreamingMode = StreamingMode.NONE) -> str:
    runner = InMemoryRunner(agent, app_name="trips")
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="traveller")
    answer = ""
    for question in questions:
        events = runner.run_async(
            user_id=session.user_id,
            session_id=session.id,
            new_message=types.UserContent(question),
            run_config=RunConfig(streaming_mode=mode),
        )
        async for event in events:
            if event.is_final_response() and event.content and event.content.parts:
                answer = event.content.parts[0].text or ""
    return answer


async def toolloop(model: str) -> str:
    return await _ask(_agent(model, tools=[get_weather, find_hotel]), QUESTION)


async def subagent(model: str) -> str:
    return await _ask(_agent(model, tools=[AgentTool(_agent(model, "researcher", tools=[get_weather]))]), QUESTION)


async def handoff(model: str) -> str:
    researcher = _agent(
        model, "researcher", tools=[get_weather], disallow_transfer_to_parent=True, disallow_transfer_to_peers=True
    )
    return await _ask(_agent(model, sub_agents=[researcher]), QUESTION)


async def streaming(model: str) -> str:
    return await _ask(_agent(model, tools=[get_weather]), QUESTION, mode=StreamingMode.SSE)


async def retry(model: str) -> str:
    retrying = Gemini(model=model, retry_options=types.HttpRetryOptions(initial_delay=0.01, attempts=2))
    return await _ask(_agent(retrying, tools=[get_weather]), QUESTION)


async def twoturns(model: str) -> str:
    return await _ask(_agent(model, tools=[get_weather]), QUESTION, FOLLOW_UP)
