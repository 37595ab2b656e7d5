"""LangGraph, through LangChain's create_agent."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver

from applications.trip import FOLLOW_UP, QUESTION, find_hotel, get_weather


def _chat(model: str, **options: Any) -> BaseChatModel:
    chat: BaseChatModel = init_chat_model(model, **options)
    return chat


def _input(question: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": question}]}


def _ask(agent: Runnable[Any, Any], question: str, config: RunnableConfig | None = None) -> str:
    return str(agent.invoke(_input(question), config)["messages"][-1].text)


async def _stream(chat: BaseChatModel) -> str:
    planner: Runnable[Any, Any] = create_agent(chat, [get_weather], name="planner")
    chunks = planner.astream(_input(QUESTION), stream_mode="messages")
    return "".join([chunk.text async for chunk, _ in chunks if isinstance(chunk, AIMessageChunk)])


async def toolloop(model: str) -> str:
    return _ask(create_agent(_chat(model), [get_weather, find_hotel], name="planner"), QUESTION)


async def subagent(model: str) -> str:
    researcher = create_agent(_chat(model), name="researcher")

    def research(topic: str) -> str:
        """Research."""
        return _ask(researcher, topic)

    return _ask(create_agent(_chat(model), [research], name="planner"), QUESTION)


async def streaming(model: str) -> str:
    return await _stream(_chat(model, stream_usage=True))


async def streamnousage(model: str) -> str:
    """Behind any base URL but OpenAI's own, ChatOpenAI does not ask a stream for its usage."""
    return await _stream(_chat(model))


async def retry(model: str) -> str:
    retrying = ModelRetryMiddleware[Any, Any](initial_delay=0.01)
    planner = create_agent(_chat(model, max_retries=0), [get_weather], middleware=[retrying], name="planner")
    return _ask(planner, QUESTION)


async def twoturns(model: str) -> str:
    planner = create_agent(_chat(model), checkpointer=InMemorySaver(), name="planner")
    thread: RunnableConfig = {"configurable": {"thread_id": "trip"}}
    _ask(planner, QUESTION, thread)
    return _ask(planner, FOLLOW_UP, thread)
