"""OpenAI, and any server that speaks its chat API: vLLM, Ollama, llama.cpp."""

from typing import Any

from hbelief.experiments.agents.contract import Answer, Situation
from hbelief.experiments.agents.language import ModelOptions
from hbelief.experiments.agents.prompt import Prompt
from hbelief.experiments.agents.replies import schema_for
from hbelief.experiments.agents.service import MAX_TOKENS, ServiceAgent


class OpenAIAgent(ServiceAgent):
    kind = "openai"
    official_url = "https://api.openai.com/v1"
    client_name = "OpenAI"

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        # What the user did not ask for is dropped if the service turns it down.
        self._optional = ["response_format", *(["temperature"] if options.temperature is None else [])]
        self._refused: set[str] = set()

    def answer(self, situation: Situation, prompt: Prompt) -> Answer:
        with self.calling():
            request, completion = self._complete(situation, prompt)
            first: Any = (getattr(completion, "choices", None) or [None])[0]
            # Some gateways report a failure in a reply with status 200.
            if not getattr(first, "message", None) or first.finish_reason in ("error", "abort"):
                raise ValueError(f"it gave no completion: {completion}")
        usage, refusal, content = completion.usage, first.message.refusal, first.message.content or ""
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content if part.get("type") == "text")
        return self.as_answer(
            situation,
            prompt,
            reply=refusal or content,
            complete=not refusal and first.finish_reason not in ("length", "content_filter"),
            stop_reason="refusal" if refusal else first.finish_reason,
            thinking=getattr(first.message, "reasoning_content", None) or getattr(first.message, "reasoning", None),
            model=completion.model,
            request=request,
            input_tokens=usage and usage.prompt_tokens,
            output_tokens=usage and usage.completion_tokens,
        )

    def _complete(self, situation: Situation, prompt: Prompt) -> tuple[dict[str, Any], Any]:
        schema = {"name": "choice", "strict": True, "schema": schema_for(situation.options)}
        wanted = {
            "temperature": self.options.temperature or 0.0,
            "max_completion_tokens": self.options.max_tokens or MAX_TOKENS,
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        while True:
            request = {name: value for name, value in wanted.items() if name not in self._refused}
            try:
                messages = [{"role": "user", "content": prompt.text}]
                return request, self.client.chat.completions.create(model=self.model, messages=messages, **request)
            except self.sdk.BadRequestError as error:
                if not (refused := [name for name in self._optional if name in request and name in str(error)]):
                    raise
                self._refused.update(refused)
