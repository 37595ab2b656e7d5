"""Pydantic AI."""

from collections.abc import Callable

from pydantic_ai import Agent, RunContext

from applications.trip import FOLLOW_UP, QUESTION, find_hotel, get_weather


def _agent(model: str, *tools: Callable[..., object], name: str = "planner") -> Agent[None, str]:
    return Agent(model, name=name, tools=tools)


async def toolloop(model: str) -> str:
    return (await _agent(model, get_weather, find_hotel).run(QUESTION)).output


async def subagent(model: str) -> str:
    researcher = _agent(model, get_weather, name="researcher")

    async def research(context: RunContext[None], topic: str) -> str:
        """Research."""
        # As in the docs, the delegate adds to its caller's usage.
        return (await researcher.run(topic, usage=context.usage)).output

    return (await _agent(model, research).run(QUESTION)).output


async def streaming(model: str) -> str:
    async with _agent(model, get_weather).run_stream(QUESTION) as result:
        return "".join([text async for text in result.stream_text(delta=True)])


async def retry(model: str) -> str:
    """The provider's client retries by default."""
    return (await _agent(model, get_weather).run(QUESTION)).output


async def twoturns(model: str) -> str:
    planner = _agent(model, get_weather)
    first = await planner.run(QUESTION)
    return (await planner.run(FOLLOW_UP, message_history=first.new_messages())).output
