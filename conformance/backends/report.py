"""Outcomes as Markdown tables."""

from collections import defaultdict
from collections.abc import Iterable

from backends.backend import Figure
from backends.comparison import Outcome


def summary(outcomes: list[Outcome]) -> str:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.backend, outcome.figure].append(outcome)
    rows = [
        (
            *names,
            len(group),
            sum(outcome.plain == outcome.billed for outcome in group),
            sum(outcome.guarded == outcome.billed for outcome in group),
            sum(outcome.harmed for outcome in group),
        )
        for names, group in groups.items()
    ]
    return _table(("Backend", "Figure", "Files", "Right without the guard", "Right with it", "Harmed"), rows)


def listing(outcomes: list[Outcome]) -> str:
    rows = [
        (each.backend, each.figure, each.sample, *map(_text, (each.billed, each.plain, each.guarded)))
        for each in outcomes
    ]
    return _table(("Backend", "Figure", "File", "Billed", "Without the guard", "With it"), rows)


def _text(figure: Figure) -> str:
    match figure:
        case (input_tokens, output_tokens):
            return f"{input_tokens} in / {output_tokens} out"
        case float():
            return f"${figure:.6f}"
        case _:
            return str(figure)


def _table(headings: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (headings, ["---"] * len(headings), *rows))
