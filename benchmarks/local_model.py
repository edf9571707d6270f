"""One subject of `partial` on a local model, with and without the key-value cache."""

import numpy as np

import hbelief as hb
from benchmarks.common import timed
from hbelief.experiments.agents.language import ModelOptions
from hbelief.experiments.agents.local_agent import LocalAgent

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    agent, prompts = LocalAgent(MODEL, ModelOptions()), []
    agent.start()

    def recording(situation: hb.Situation) -> hb.Answer:
        prompts.append(agent.tokens_of(agent.template.render(situation)))
        return agent.choose(situation)

    def uncached(tokens: list[int]) -> np.ndarray:
        agent.forget()
        return agent.next_token_logits(tokens)

    hb.run("partial", recording, subjects=1, progress=False)
    agent.forget()
    quick, cached_logits = timed(lambda: [agent.next_token_logits(prompt) for prompt in prompts])
    slow, fresh_logits = timed(lambda: [uncached(prompt) for prompt in prompts])
    print(f"{len(prompts)} trials of {sum(map(len, prompts)):,} tokens in all, up to {len(prompts[-1]):,}")
    print(f"uncached {slow:.1f} s, cached {quick:.1f} s: {slow / quick:.1f} x as fast")
    print(f"largest difference in any logit: {np.abs(np.subtract(cached_logits, fresh_logits)).max():.1e}")


if __name__ == "__main__":
    main()
