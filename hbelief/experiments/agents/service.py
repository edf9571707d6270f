"""Language models behind an HTTP API: where a key may go, and how a failure is told."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from hbelief._util.errors import InputError, ServiceError
from hbelief._util.extras import import_extra
from hbelief.experiments.agents.contract import Answer, Situation
from hbelief.experiments.agents.language import LanguageAgent, ModelOptions
from hbelief.experiments.agents.prompt import Prompt
from hbelief.experiments.agents.replies import choice_in

MAX_TOKENS = 2048
RETRIES = 6
"""Of a failed request, by the SDK."""
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_NO_KEY = "no-key"


class ServiceAgent(LanguageAgent):
    """`kind` is also the SDK's module and, in capitals, the prefix of its environment variables."""

    concurrency = 8
    official_url: str
    client_name: str

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        self._usual_url = os.environ.get(f"{self.kind.upper()}_BASE_URL") or self.official_url
        self._url = (options.base_url or self._usual_url).rstrip("/")
        if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[^\s?#@]*)?", self._url):
            raise InputError(
                "The base URL must look like http://localhost:8000/v1, with no password or query in it. "
                "Put a key in an environment variable, and name that with --key-variable."
            )
        self._key = _NO_KEY

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"base_url": self._url}

    def start(self) -> None:
        self.sdk = import_extra(self.kind, "llm")
        self._key = self._find_key()
        # The SDK retries 408, 409, 429, 5xx and time-outs, and obeys Retry-After.
        self.client = getattr(self.sdk, self.client_name)(
            api_key=self._key, base_url=self._url, max_retries=RETRIES, timeout=self.options.timeout
        )

    def _find_key(self) -> str:
        """A service's key never goes to someone else's server unasked."""
        host, variable = urlsplit(self._url).hostname, self.options.key_variable
        official = host == urlsplit(self.official_url).hostname
        if not (variable or official or host in {*_LOOPBACK, urlsplit(self._usual_url).hostname}):
            return _NO_KEY
        name = variable or f"{self.kind.upper()}_API_KEY"
        key = os.environ.get(name, "").strip()
        if not key and (variable or official):
            # Someone who misreads --key-variable passes the key itself, so its value is not repeated.
            which = "The environment variable that --key-variable names" if variable else name
            raise InputError(f"{which} is not set. Put your API key in it, and run again.")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{name} holds a line break or an unusual character. Copy the key into it again.")
        return key or _NO_KEY

    def hide_key(self, text: str) -> str:
        # A shorter one is a placeholder for a local server, and might be part of any reply.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    @contextmanager
    def calling(self) -> Iterator[None]:
        """A failed request is no answer of the model's, so it stops the run and is never logged as a miss."""
        try:
            yield
        except (self.sdk.APIError, ValueError) as error:
            hint = ""
            if getattr(error, "status_code", None) == 401 and self._key == _NO_KEY:
                hint = " No key was sent: name the environment variable that holds one with --key-variable."
            # The original error may hold the key, so it is not chained.
            said = " ".join(self.hide_key(str(error)).split())[:600]
            raise ServiceError(f"{self._url} failed: {said}{hint}") from None

    def as_answer(self, situation: Situation, prompt: Prompt, reply: str, complete: bool, **details: Any) -> Answer:
        """A reply that was refused or cut short is no choice, whatever letters it holds."""
        choice = choice_in(reply, situation.options, prompt.option_word) if complete else None
        texts = {name: self.hide_key(detail) if isinstance(detail, str) else detail for name, detail in details.items()}
        return Answer(choice, details={"prompt": prompt.text, "reply": self.hide_key(reply), **texts})
