"""A pair of rates to compare."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Contrast:
    """Two learning rates whose difference is estimated and reported.

    Parameters
    ----------
    name : str
        What the difference, `first - second`, is called.
    first, second : str
        Two of the learner's parameters, each with the support `"unit"`.
    positive, negative : str, optional
        They finish the sentence "Subjects learn more from ..." for each sign. The defaults are about good and bad news.

    Examples
    --------
    >>> import pytensor.tensor as pt
    >>> def learn(state, trial, parameters):
    ...     rate = pt.switch(trial.chosen, parameters["own"], parameters["other"])
    ...     return {"value": state["value"] + rate * (trial.outcome - state["value"])}
    >>> ownership = hb.Contrast("ownership", "own", "other", "their own outcomes", "forgone outcomes")
    >>> parameters = [hb.Parameter("own", "unit"), hb.Parameter("other", "unit"), hb.BETA]
    >>> learner = hb.Learner("owning", parameters, learn, contrasts=[ownership])
    """

    name: str
    first: str
    second: str
    positive: str = "good news than from bad news"
    negative: str = "bad news than from good news"
