"""The task that every framework is given."""

QUESTION = "What should I pack for Lisbon?"
FOLLOW_UP = "And for the day after?"


def get_weather(city: str) -> str:
    """Forecast."""
    return f"Rain in {city}."


def find_hotel(city: str) -> str:
    """Hotels."""
    return f"Hotel {city}."
