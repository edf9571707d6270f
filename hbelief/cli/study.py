"""The logs, the study file and the flags that override it, for the commands that take them."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin, get_type_hints

from typer import Argument, Option

from hbelief._util.errors import InputError
from hbelief.cli.options import pairs
from hbelief.results.options import Flag, StudyOptions

if TYPE_CHECKING:
    from hbelief.results.study_file import Study

type Command = Callable[..., None]

_DECLARED: dict[str, tuple[Any, Flag]] = {
    key: get_args(hint) for key, hint in get_type_hints(StudyOptions, include_extras=True).items()
}
_SOURCES = {
    "logs": Annotated[
        list[str] | None, Argument(metavar="LOG", help="Files, folders, archives or patterns.", show_default=False)
    ],
    "file": Annotated[Path | None, Option("--study", metavar="FILE", help="A TOML file with the logs and options.")],
}


def taking_study(*keys: str) -> Callable[[Command], Command]:
    """Give a command a flag for each of these keys. Its first argument is then the `Study` that they amount to."""

    def decorate(command: Command) -> Command:
        @wraps(command, assigned=("__name__", "__doc__"))
        def with_study(logs: list[str] | None, file: Path | None, **given: Any) -> None:
            from hbelief.results.study_file import Study, read_study

            if not (file or logs):
                raise InputError("Name a log, or a study file with --study.")
            flags = {key: _parsed(key, given.pop(key)) for key in keys}
            command((read_study(file) if file else Study()).overridden(logs=logs, **flags), **given)

        sources, flags = _optional(_SOURCES), _optional({key: _annotation(key) for key in keys})
        _, *own = inspect.signature(command).parameters.values()
        # Typer reads the signature for the flags.
        with_study.__annotations__ = {}
        vars(with_study)["__signature__"] = inspect.Signature([*sources, *own, *flags])
        return with_study

    return decorate


def as_arguments(study: "Study", keys: Sequence[str]) -> str:
    """The logs, and the flags for those of these keys that are set, as they are typed in a shell."""
    from hbelief.logs.refusal import quoted

    words = list(map(quoted, study.logs))
    for key in keys:
        value, name = getattr(study, key), _DECLARED[key][1].name or f"--{key.replace('_', '-')}"
        if value is None or isinstance(value, bool):
            words += [name] * bool(value)
        elif isinstance(value, tuple):
            words += [name, *map(str, value)]
        elif isinstance(value, dict):
            words += [f"{name} {quoted(f'{left}={right}')}" for left, right in value.items()]
        else:
            items = [",".join(value)] * bool(value) if key == "axes" else value if isinstance(value, list) else [value]
            words += [f"{name}{'=' if str(item).startswith('-') else ' '}{quoted(str(item))}" for item in items]
    return " ".join(words)


def _optional(annotations: dict[str, Any]) -> list[inspect.Parameter]:
    kind = inspect.Parameter.KEYWORD_ONLY
    return [inspect.Parameter(name, kind, default=None, annotation=hint) for name, hint in annotations.items()]


def _annotation(key: str) -> Any:
    kind, flag = _DECLARED[key]
    # Learners come as one text with commas.
    written = str if key == "learners" else list[str] if get_origin(kind) is dict else kind
    names = [flag.name] if flag.name else []
    return Annotated[written | None, Option(*names, metavar=flag.metavar, help=flag.help, show_default=False)]


def _parsed(key: str, value: Any) -> Any:
    kind, flag = _DECLARED[key]
    return pairs(value, flag.name or f"--{key}", flag.example) if get_origin(kind) is dict else value
