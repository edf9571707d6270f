"""From what a user names, such as `openai:MODEL` or `rw:alpha=0.3,beta=5`, to an agent."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

from hbelief._util.errors import InputError, listing
from hbelief._util.files import run_python
from hbelief.experiments.agents.anthropic_agent import AnthropicAgent
from hbelief.experiments.agents.contract import Agent, Answer, Simulation, Situation
from hbelief.experiments.agents.language import ModelOptions
from hbelief.experiments.agents.local_agent import LocalAgent
from hbelief.experiments.agents.meta_rl import MetaRLAgent
from hbelief.experiments.agents.openai_agent import OpenAIAgent
from hbelief.experiments.agents.reference import BayesOptimalAgent, ThompsonAgent
from hbelief.experiments.agents.simulated import LearnerAgent, RandomAgent
from hbelief.learners.contract import Learner
from hbelief.learners.lookup import BUILT_IN, LIBRARY
from hbelief.learners.moments import parse_parameters

type Choose = Callable[[Situation], Answer | str | None]
type AgentLike = Agent | Simulation | Choose | str

_LANGUAGE_AGENTS = {agent.kind: agent for agent in (AnthropicAgent, OpenAIAgent, LocalAgent)}
_PLAIN_AGENTS: dict[str, Callable[[], Simulation]] = {
    "random": RandomAgent,
    "thompson": ThompsonAgent,
    "bayes-optimal": BayesOptimalAgent,
    "meta-rl": MetaRLAgent,
}


class FunctionAgent(Agent):
    def __init__(self, function: Choose) -> None:
        self.function = function

    @property
    def settings(self) -> dict[str, Any]:
        return {"agent": getattr(self.function, "__name__", type(self.function).__name__)}

    def choose(self, situation: Situation) -> Answer | str | None:
        return self.function(situation)


class FileAgent(Agent):
    """An agent from a file. Any edit to the file may change its answers, so all of it identifies the agent."""

    def __init__(self, agent: Agent, file: Path) -> None:
        self.agent, self.attempts, self.concurrency = agent, agent.attempts, agent.concurrency
        self.source_digest = sha256(file.expanduser().read_bytes()).hexdigest()

    @property
    def settings(self) -> dict[str, Any]:
        return self.agent.settings

    def start(self) -> None:
        self.agent.start()

    def choose(self, situation: Situation) -> Answer | str | None:
        return self.agent.choose(situation)


def get_agent(wanted: AgentLike, **model_options: Any) -> Agent | Simulation:
    """Look up an agent, or make one of a function. It connects to nothing until it plays.

    Parameters
    ----------
    wanted : str, callable or Agent
        A learner with its parameters, as in `"rw:alpha=0.3,beta=5"`; `"random"`, `"thompson"`, `"bayes-optimal"` or
        `"meta-rl"`; a language model, as `"anthropic:MODEL"`, `"openai:MODEL"` or `"hf:MODEL"`; `"FILE.py:NAME"`; or a
        function from a `Situation` to one of its options.
    **model_options : various
        For language models only: `prompt`, `temperature`, `base_url`, `key_variable`, `max_tokens`, `attempts`,
        `timeout`, `reasoning_effort` and `min_share`. They mean what the options of `hbelief run` do.

    Returns
    -------
    Agent or Simulation
        For `run` or `probe`.

    Examples
    --------
    >>> agent = hb.get_agent("openai:my-model", temperature=0.7, attempts=5)
    >>> agent.attempts
    5
    """
    if isinstance(wanted, str):
        kind, _, model = wanted.strip().partition(":")
        if kind in _LANGUAGE_AGENTS:
            return _LANGUAGE_AGENTS[kind](model, ModelOptions(**model_options))
    if model_options:
        option = f"--{next(iter(model_options)).replace('_', '-')}"
        raise InputError(f"{option} applies only to the agents anthropic:MODEL, openai:MODEL and hf:MODEL.")
    return _from_text(wanted.strip()) if isinstance(wanted, str) else _from_object(wanted)


def _from_object(found: object) -> Agent | Simulation:
    if isinstance(found, type) and issubclass(found, Agent):
        try:
            return found()
        except TypeError as error:
            raise InputError(f"Cannot make a {found.__name__}: {error}. Make one yourself, and give that.") from error
    if isinstance(found, Agent | Simulation):
        return found
    if isinstance(found, Learner):
        raise InputError(f"A learner needs parameters to play: use hbelief.LearnerAgent({found.name!r}, NAME=VALUE).")
    if callable(found):
        return FunctionAgent(found)
    raise InputError(f"{found!r} is no agent. Give a function of a situation, or an hbelief.Agent.")


def _from_text(wanted: str) -> Agent | Simulation:
    if wanted in _PLAIN_AGENTS:
        return _PLAIN_AGENTS[wanted]()
    if wanted.startswith("meta-rl:"):
        if not (weights := wanted.removeprefix("meta-rl:")):
            raise InputError("--agent meta-rl: needs a file after the colon. Plain meta-rl uses the shipped weights.")
        return MetaRLAgent(weights)
    file, is_file, rest = wanted.rpartition(".py:")
    name, _, parameters = rest.partition(":")
    if not is_file:
        if name.lower().partition("+")[0].strip() not in LIBRARY:
            raise InputError(
                f"There is no agent {name!r}. Use {', '.join(_PLAIN_AGENTS)}, anthropic:MODEL, openai:MODEL, hf:MODEL, "
                f"FILE.py:NAME, or a learner ({listing(BUILT_IN, 20)}) with its parameters, as in rw:alpha=0.3,beta=5."
            )
        return LearnerAgent(name, **parse_parameters(parameters))
    defined = run_python(Path(f"{file}.py"))
    if parameters or isinstance(defined.get(name), Learner):
        return LearnerAgent(defined.get(name, f"{file}.py:{name}"), **parse_parameters(parameters))
    if name not in defined:
        raise InputError(f"{file}.py defines nothing called {name!r}.")
    agent = _from_object(defined[name])
    return FileAgent(agent, Path(f"{file}.py")) if isinstance(agent, Agent) else agent
