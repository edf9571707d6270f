"""What all language models share as agents: a prompt goes in, and everything about the call is kept."""

import os
from abc import abstractmethod
from dataclasses import dataclass
from math import isfinite
from typing import Any

from hbelief._util.errors import InputError
from hbelief.experiments.agents.contract import Agent, Answer, Situation
from hbelief.experiments.agents.prompt import Prompt, PromptTemplate


@dataclass(frozen=True)
class ModelOptions:
    """None means the default for that kind of model."""

    prompt: str | os.PathLike[str] | None = None
    temperature: float | None = None
    base_url: str | None = None
    key_variable: str | None = None
    max_tokens: int | None = None
    attempts: int = 3
    timeout: float = 120.0

    def __post_init__(self) -> None:
        if self.temperature is not None and not (isfinite(self.temperature) and self.temperature >= 0):
            raise InputError(f"--temperature is {self.temperature}, but must be 0 or more.")
        if self.attempts < 1 or not self.timeout > 0 or (self.max_tokens is not None and self.max_tokens < 1):
            raise InputError("--attempts, --timeout and --max-tokens must be above 0.")


class LanguageAgent(Agent):
    kind: str

    def __init__(self, model: str, options: ModelOptions) -> None:
        if not model:
            raise InputError(f"--agent {self.kind}: needs a model's name after the colon.")
        self.model, self.options = model, options
        self.attempts = options.attempts
        self.template = PromptTemplate(options.prompt)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "agent": f"{self.kind}:{self.model}",
            "prompt": self.template.source,
            "temperature": self.options.temperature,
            "max_tokens": self.options.max_tokens,
            "attempts": self.attempts,
        }

    def choose(self, situation: Situation) -> Answer:
        return self.answer(situation, self.template.render(situation))

    @abstractmethod
    def answer(self, situation: Situation, prompt: Prompt) -> Answer:
        """Its details hold `prompt`, `reply`, `model`, `request`, `input_tokens` and `output_tokens`."""
