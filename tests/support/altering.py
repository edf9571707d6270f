"""Results as they might have come out, without another fit."""

from dataclasses import replace


def altered(result, learner, group, **variables):
    """The result with some of one learner's saved variables changed."""
    tree = result.posterior[learner].copy(deep=True)
    for name, change in variables.items():
        tree[group][name] = change(tree[group][name])
    fits = {**result.posterior_fits, learner: replace(result.posterior_fits[learner], tree=tree)}
    return replace(result, posterior_fits=fits)


def controlled(result, add_ons=("trace", "v0", "decay")):
    """As if every learner had these add-ons, and they changed no estimate."""
    return replace(result, learners=[replace(learner, add_ons=add_ons) for learner in result.learners])


def shown(verdict):
    return verdict.claims["asymmetry"].estimated_sign
