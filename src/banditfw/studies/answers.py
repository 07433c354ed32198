"""The estimates in a sample's findings, each under the words for what it estimates."""

from typing import Any


def answers(found: dict[str, Any]) -> dict[str, Any]:
    question = found["question"]
    if pair := question.get("difference") or question.get("ratio"):
        return {f"{pair[0]} {'over' if 'ratio' in question else 'less'} {pair[1]}": found}
    return {question["outcome"]: found} if "outcome" in question else found["outcomes"]
