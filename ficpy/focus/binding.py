"""From whatever the user passed as a focus to targets."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from ficpy.errors import FocusError
from ficpy.focus.base import Focus, Subject, Target
from ficpy.focus.contrasts import Contrast

FocusLike: TypeAlias = str | Focus | Sequence[str | Focus] | Mapping[Any, str | Focus]


def bind_all(focus: FocusLike, subject: Subject) -> tuple[Target, ...]:
    if isinstance(focus, Mapping) and focus:
        return tuple(_named(name, _bind(one, subject)) for name, one in focus.items())
    several = focus if isinstance(focus, list | tuple) and focus else [focus]
    return tuple(_bind(one, subject) for one in several)


def _bind(focus: object, subject: Subject) -> Target:
    if isinstance(focus, str):
        focus = Contrast(focus)
    if not isinstance(focus, Focus):
        raise FocusError(
            f"A {type(focus).__name__} is not a focus. Name a coefficient or a contrast as a "
            "string, or wrap rows in focus.prediction(rows) and a function in focus.function(f)."
        )
    return focus.bind(subject)


def _named(name: Hashable, target: Target) -> Target:
    if len(target.labels) == 1:
        return replace(target, labels=(name,))
    return replace(target, labels=tuple(f"{name}: {label}" for label in target.labels))
