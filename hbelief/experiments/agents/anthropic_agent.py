"""Claude, through Anthropic's SDK: one call at a time, or in Message Batches."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from hbelief._util.errors import InputError
from hbelief.experiments.agents.contract import Answer, Situation
from hbelief.experiments.agents.language import ModelOptions
from hbelief.experiments.agents.prompt import Prompt
from hbelief.experiments.agents.replies import schema_for
from hbelief.experiments.agents.service import MAX_TOKENS, ServiceAgent

MAX_TOKENS_WITH_THINKING = 8192
_LONGEST_POLL = 30.0


def _supports(capabilities: Any, *path: str) -> bool:
    for name in (*path, "supported"):
        capabilities = getattr(capabilities, name, None)
    return bool(capabilities)


class AnthropicAgent(ServiceAgent):
    kind = "anthropic"
    official_url = "https://api.anthropic.com"
    client_name = "Anthropic"

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        if options.temperature is not None:
            raise InputError("Anthropic's API takes no temperature. Leave out --temperature.")

    def start(self) -> None:
        super().start()
        with self.calling():
            try:
                self._capabilities = getattr(self.client.models.retrieve(self.model), "capabilities", None)
            except self.sdk.NotFoundError:
                # Other servers that speak this API do not describe their models. A wrong name fails when called.
                self._capabilities = None

    def _request(self, situation: Situation) -> dict[str, Any]:
        """As near as the model allows to a bare answer with no reasoning, which is what the paper studied."""
        capabilities, output = self._capabilities, dict[str, Any]()
        request: dict[str, Any] = {"max_tokens": self.options.max_tokens or MAX_TOKENS}
        if capabilities is None or _supports(capabilities, "structured_outputs"):
            output["format"] = {"type": "json_schema", "schema": schema_for(situation.options)}
        if _supports(capabilities, "thinking", "types", "disabled"):
            request["thinking"] = {"type": "disabled"}
        elif _supports(capabilities, "thinking"):
            request["max_tokens"] = self.options.max_tokens or MAX_TOKENS_WITH_THINKING
            if _supports(capabilities, "effort", "low"):
                output["effort"] = "low"
        return request | ({"output_config": output} if output else {})

    def _parameters(self, situation: Situation, prompt: Prompt) -> dict[str, Any]:
        return {"model": self.model, "messages": [{"role": "user", "content": prompt.text}], **self._request(situation)}

    def answer(self, situation: Situation, prompt: Prompt) -> Answer:
        with self.calling():
            return self._read(situation, prompt, self.client.messages.create(**self._parameters(situation, prompt)))

    def _read(self, situation: Situation, prompt: Prompt, message: Any) -> Answer:
        if getattr(message, "content", None) is None:
            raise ValueError(f"its reply is not a message: {message}")
        usage = message.usage
        return self.as_answer(
            situation,
            prompt,
            reply="".join(block.text for block in message.content if block.type == "text"),
            complete=message.stop_reason in ("end_turn", "stop_sequence"),
            stop_reason=message.stop_reason,
            thinking="".join(block.thinking for block in message.content if block.type == "thinking") or None,
            model=message.model,
            request=self._request(situation),
            input_tokens=usage and (usage.input_tokens or 0) + (usage.cache_read_input_tokens or 0),
            output_tokens=usage and usage.output_tokens,
        )

    def submit(self, situations: Mapping[str, Situation]) -> str:
        """Start a batch, and give its id."""
        requests = [
            {"custom_id": key, "params": self._parameters(situation, self.template.render(situation))}
            for key, situation in situations.items()
        ]
        with self.calling():
            # A retry after a time-out could pay for the same batch twice.
            return str(self.client.with_options(max_retries=0).messages.batches.create(requests=requests).id)

    def collect(self, batch: str, situations: Mapping[str, Situation]) -> Iterator[tuple[str, Answer | str]]:
        """Wait for a batch. Give, in any order, each request's answer or the reason why it has none."""
        entries = []
        # A batch that the service no longer knows has no results, and its requests are sent anew.
        with self.calling(), suppress(self.sdk.NotFoundError):
            pause = 0.2
            while self.client.messages.batches.retrieve(batch).processing_status != "ended":
                time.sleep(pause := min(1.5 * pause, _LONGEST_POLL))
            # Read it all first, so that a dropped connection is told from the caller's own failures.
            entries = [
                result for result in self.client.messages.batches.results(batch) if result.custom_id in situations
            ]
        for entry in entries:
            situation, result = situations[entry.custom_id], entry.result
            if result.type == "succeeded":
                yield entry.custom_id, self._read(situation, self.template.render(situation), result.message)
            else:
                reason = result.error.error.message if result.type == "errored" else result.type
                yield entry.custom_id, self.hide_key(reason)
