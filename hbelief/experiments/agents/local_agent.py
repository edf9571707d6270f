"""A model that runs here, through transformers. Its choice is read from the logits, so it is always valid."""

from collections.abc import Sequence
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from scipy.special import softmax

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief._util.extras import import_extra
from hbelief.experiments.agents.contract import Answer, Situation
from hbelief.experiments.agents.language import LanguageAgent, ModelOptions
from hbelief.experiments.agents.prompt import Prompt


class LocalAgent(LanguageAgent):
    kind = "hf"

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        if options.base_url or options.key_variable or options.max_tokens:
            raise InputError("An hf: model runs locally and takes no --base-url, --key-variable or --max-tokens.")
        self._one_at_a_time = Lock()
        self._token_of = cache(self._find_token)
        self.forget()

    def forget(self) -> None:
        """Drop the key-value cache."""
        self._cached_tokens: Sequence[int] = ()
        self._cache: Any = None

    def start(self) -> None:
        self._torch, transformers = import_extra("torch", "torch"), import_extra("transformers", "torch")
        transformers.utils.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(self.model, trust_remote_code=False)
            # In half precision, cached and uncached logits differ by enough to change a choice.
            network = transformers.AutoModelForCausalLM.from_pretrained(
                self.model, dtype=self._torch.float32, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise_if_out_of_memory(error)
            raise InputError(f"Cannot load the model {self.model!r}: {str(error).splitlines()[0]}") from error
        self._network = network.to("cuda" if self._torch.cuda.is_available() else "cpu").eval()

    def answer(self, situation: Situation, prompt: Prompt) -> Answer:
        with self._one_at_a_time:
            tokens = self.tokens_of(prompt)
            logits = self.next_token_logits(tokens)
            letters = [self._token_of(prompt.option_word, letter) for letter in situation.options]
        temperature = self.options.temperature or 0.0
        noise = temperature * situation.rng.gumbel(size=len(letters))
        choice = situation.options[int(np.argmax(logits[letters] + noise))]
        details = {
            "prompt": prompt.text,
            "reply": f"{prompt.option_word} {choice}",
            "share_of_options": float(softmax(logits)[letters].sum()),
            "model": self.model,
            "request": {"temperature": temperature, "dtype": "float32", "device": self._network.device.type},
            "input_tokens": len(tokens),
            "output_tokens": 1,
        }
        return Answer(choice, dict(zip(situation.options, softmax(logits[letters]).tolist(), strict=True)), details)

    def tokens_of(self, prompt: Prompt) -> list[int]:
        """The prompt, and a reply begun up to where the letter comes."""
        if self._tokenizer.chat_template:
            messages = [{"role": "user", "content": prompt.text}]
            text = self._tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
            return list(self._tokenizer.encode(text + prompt.option_word, add_special_tokens=False))
        return list(self._tokenizer.encode(f"{prompt.text}\nAnswer: {prompt.option_word}"))

    def next_token_logits(self, tokens: Sequence[int]) -> Floats:
        """Only the tokens after those shared with the last call are run through the network."""
        if len(tokens) > (longest := getattr(self._network.config, "max_position_embeddings", None) or len(tokens)):
            raise InputError(
                f"The prompt has grown to {len(tokens):,} tokens, and {self.model} takes {longest:,}. "
                "Use a shorter task or prompt, or another model."
            )
        pairs = zip(self._cached_tokens, tokens[:-1], strict=False)
        shared = next(
            (n for n, (old, new) in enumerate(pairs) if old != new), min(len(self._cached_tokens), len(tokens) - 1)
        )
        kept, surplus = self._cache if shared else None, len(self._cached_tokens) - shared
        self.forget()
        if kept is not None and surplus:
            kept.crop(-surplus)
        with self._torch.inference_mode():
            fresh = self._torch.tensor([tokens[shared:]], device=self._network.device)
            output = self._network(fresh, cache=kept, use_cache=True, logits_to_keep=1)
        if _can_be_rewound(state := getattr(output, "cache", None)):
            self._cache, self._cached_tokens = state, tokens
        return np.asarray(output.logits[0, -1].cpu(), dtype=np.float64)

    def _find_token(self, option_word: str, letter: str) -> int:
        before, after = (
            self._tokenizer.encode(option_word + ending, add_special_tokens=False) for ending in ("", f" {letter}")
        )
        if after[:-1] != before:
            raise InputError(
                f"{self.model} does not write ' {letter}' as one token, so its probability cannot be read."
            )
        return int(after[-1])


def _can_be_rewound(state: Any) -> bool:
    """Sliding-window and recurrent layers have already dropped what going back would need."""
    return state is not None and all(
        type(layer).__name__ == "DynamicLayer" for layer in getattr(state, "layers", [None])
    )
