"""Results as they might have come out, without another fit."""

from dataclasses import fields, replace

from hbelief.learners.add_ons import ADD_ONS
from hbelief.results.records import LearnerRecord


def altered(result, learner, group, **variables):
    """The result with some of one learner's saved variables changed."""
    tree = result.posterior[learner].copy(deep=True)
    for name, change in variables.items():
        tree[group][name] = change(tree[group][name])
    fits = {**result.posterior_fits, learner: replace(result.posterior_fits[learner], tree=tree)}
    return replace(result, posterior_fits=fits)


class _WithControlsEstimated(LearnerRecord):
    @property
    def parameter_names(self):
        return [*self.parameters, *(own.name for add_on in self.add_ons for own in ADD_ONS[add_on].parameters)]


def controlled(result, add_ons=("trace", "v0", "decay")):
    """As if every learner had these add-ons, and they changed no estimate."""
    records = ({field.name: getattr(learner, field.name) for field in fields(learner)} for learner in result.learners)
    return replace(result, learners=[_WithControlsEstimated(**record | {"add_ons": add_ons}) for record in records])


def shown(verdict):
    return verdict.claims["asymmetry"].estimated_sign
