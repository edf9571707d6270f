"""How often the predictive checks report a miss, for the learner that made the choices and for a symmetric one."""

import argparse

import hbelief as hb
from hbelief.checks.behaviour.predictive import check_predictions
from hbelief.checks.replay.replay import replay_of
from hbelief.cli.demo_log import simulate_optimists
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.map.fit import fit_map, point_in
from hbelief.inference.priors import default_priors


def misses(log: hb.ChoiceLog, name: str, seed: int) -> bool:
    learner = hb.get_learner(name)
    likelihood = Likelihood(learner, log.lanes)
    table = fit_map(log, likelihood, default_priors(learner)).table
    values = point_in(table, learner, log.scale)
    return bool(check_predictions(replay_of(log), learner, values[None, :, log.lanes.subject], seed)["missed"].any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=40)
    logs = [hb.read_log(simulate_optimists(30, seed)) for seed in range(parser.parse_args().studies)]
    for name in ("asymmetric", "rw"):
        print(
            f"{name}: a miss in {sum(misses(log, name, seed) for seed, log in enumerate(logs))} of {len(logs)} studies"
        )


if __name__ == "__main__":
    main()
