"""What a learner is told of a trial."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.symbols import across, differ_by_option, read, scalar
from hbelief.logs import cells
from hbelief.logs.inputs import Input


def field(name: str) -> Tensor:
    """One of `logs.fields.FIELDS`."""
    return read(Input("field", name))


ON_THE_LEFT = scalar("on the left", per_option=True, flag=True)
"""As `Trial.first`, but it holds of no option where the log does not say."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One trial, as one option experiences it. A learner's functions are given it as `trial`.

    Everything that it gives is a symbolic PyTensor scalar. Write `pt.switch` for `if`, and `&`, `|` and `~` for `and`,
    `or` and `not`. A flag counts as 1 or 0 in arithmetic.

    Attributes
    ----------
    outcome : tensor
        This option's outcome on the log's scale, where two values are 0 and 1. Read it only where it is `shown`.
    shown, chosen, offered : tensor
        Whether this option had its outcome shown, was chosen, and was on offer.
    forced : tensor
        Whether someone else made the choice.
    zero : tensor
        Where a reward of 0 lies on the scale of `outcome`, for learners that tell gains from losses.

    Examples
    --------
    This learner learns only from its own free choices.

    >>> def learn(state, trial, parameters):
    ...     counts = trial.chosen & ~trial.forced
    ...     return {"value": state["value"] + counts * parameters["alpha"] * (trial.outcome - state["value"])}
    >>> learner = hb.Learner("own-choices", hb.get_learner("rw").parameters, learn)
    """

    outcome: Tensor = field("outcome")  # noqa: RUF009
    shown: Tensor = field("shown")  # noqa: RUF009
    chosen: Tensor = field("chosen")  # noqa: RUF009
    offered: Tensor = field("offered")  # noqa: RUF009
    forced: Tensor = field("forced")  # noqa: RUF009
    zero: Tensor = field("zero")  # noqa: RUF009

    @property
    def raw_outcome(self) -> Tensor:
        """This option's outcome in the log's own units.

        Returns
        -------
        tensor
            A learner that reads it has no `per_outcome` parameter, and starts from a number of its own.

        Examples
        --------
        >>> def learn(state, trial, parameters):
        ...     return {"value": state["value"] + parameters["alpha"] * (trial.raw_outcome - state["value"])}
        >>> parameters = [hb.Parameter("alpha", "unit"), hb.Parameter("beta", "positive")]
        >>> learner = hb.Learner("points", parameters, learn, start=lambda *_: {"value": 0.0})
        """
        return (self.outcome - self.zero) * field("span")

    @property
    def chosen_outcome(self) -> Tensor:
        """The chosen option's outcome, whichever option asks.

        Returns
        -------
        tensor
            On the scale of `outcome`. Read it only where there is `feedback`.

        Examples
        --------
        This learner supposes that the other option would have paid the opposite.

        >>> import pytensor.tensor as pt
        >>> def after_trial(state, trial, parameters):
        ...     target = pt.switch(trial.chosen, trial.chosen_outcome, 1 - trial.chosen_outcome)
        ...     return {"value": state["value"] + trial.feedback * parameters["alpha"] * (target - state["value"])}
        >>> learner = hb.Learner("mirrored", hb.get_learner("rw").parameters, after_trial=after_trial)
        """
        return self.of_chosen(self.outcome)

    @property
    def feedback(self) -> Tensor:
        """Whether the chosen option's outcome is shown.

        Returns
        -------
        tensor
            A flag, which is the same for all options.

        Examples
        --------
        Here values fade on trials without feedback.

        >>> def fade(state, trial, parameters):
        ...     return {"value": state["value"] + ~trial.feedback * parameters["decay"] * (0.5 - state["value"])}
        >>> rw = hb.get_learner("rw")
        >>> parameters = [*rw.parameters, hb.Parameter("decay", "unit")]
        >>> learner = hb.Learner("fading", parameters, rw.learn, after_trial=fade)
        """
        return self.of_chosen(self.shown) > 0

    @property
    def missed(self) -> Tensor:
        """Whether no choice was made.

        Returns
        -------
        tensor
            A flag. Only a learner with `learns_on_misses` meets such a trial.

        Examples
        --------
        >>> def fade(state, trial, parameters):
        ...     return {"value": state["value"] + trial.missed * parameters["decay"] * (0.5 - state["value"])}
        >>> rw = hb.get_learner("rw")
        >>> parameters = [*rw.parameters, hb.Parameter("decay", "unit")]
        >>> learner = hb.Learner("distracted", parameters, rw.learn, after_trial=fade, learns_on_misses=True)
        """
        return field("missed")

    @property
    def exists(self) -> Tensor:
        """Whether this option is on offer on any trial of this block and context.

        Returns
        -------
        tensor
            A flag, which is useful as `among`.

        Examples
        --------
        >>> def learn(state, trial, parameters):
        ...     usual = trial.mean(state["value"], among=trial.exists)
        ...     return {"value": state["value"] + parameters["alpha"] * (0.5 + trial.outcome - usual - state["value"])}
        >>> learner = hb.Learner("contrast", hb.get_learner("rw").parameters, learn)
        """
        return field("exists")

    @property
    def first(self) -> Tensor:
        """Whether this option is on the left, or listed first.

        Returns
        -------
        tensor
            A flag. The log must say which option that is, as in a column `left` or `listed_first`.

        Examples
        --------
        >>> def bonus(state, trial, parameters):
        ...     return parameters["pull"] * trial.first
        >>> add_on = hb.AddOn("left", "a pull to the left", [hb.Parameter("pull", "real")], bonus=bonus)
        """
        return read(Input("first"))

    @property
    def sorts_first(self) -> Tensor:
        """Whether this option's label sorts first among those on offer.

        Returns
        -------
        tensor
            A flag, which needs no column.

        Examples
        --------
        >>> def bonus(state, trial, parameters):
        ...     return parameters["pull"] * trial.sorts_first
        >>> add_on = hb.AddOn("alphabet", "a pull to early letters", [hb.Parameter("pull", "real")], bonus=bonus)
        """
        return read(Input("sorts_first"))

    def __getitem__(self, column: str) -> Tensor:
        """The trial's number in a column of the log, written `trial["name"]`.

        Parameters
        ----------
        column : str
            The name of a column of the log.

        Returns
        -------
        tensor
            It is the same for all options.

        Examples
        --------
        >>> def choice(state, trial, parameters):
        ...     return hb.Softmax(parameters["beta"] * trial["stake"] * state["value"])
        >>> rw = hb.get_learner("rw")
        >>> learner = hb.Learner("staked", rw.parameters, rw.learn, choice=choice)
        """
        return read(Input("number", cells.header_key(column)))

    def of_option(self, prefix: str) -> Tensor:
        """This option's number, from a set of columns with one for each option.

        Parameters
        ----------
        prefix : str
            The columns are called `PREFIX_<option>`, such as `brightness_A` and `brightness_B`.

        Returns
        -------
        tensor
            The number in this option's column.

        Examples
        --------
        >>> def bonus(state, trial, parameters):
        ...     return parameters["pull"] * trial.of_option("brightness")
        >>> add_on = hb.AddOn("salience", "a pull to bright options", [hb.Parameter("pull", "real")], bonus=bonus)
        """
        return read(Input("of_option", cells.header_key(prefix)))

    def equals(self, column: str, label: object) -> Tensor:
        """Whether a column holds a given label on this trial.

        Parameters
        ----------
        column : str
            The name of a column of the log.
        label : str or number
            As the log writes it.

        Returns
        -------
        tensor
            A flag, which is the same for all options.

        Examples
        --------
        >>> def fade(state, trial, parameters):
        ...     is_test = trial.equals("phase", "test")
        ...     return {"value": state["value"] + is_test * parameters["decay"] * (0.5 - state["value"])}
        >>> rw = hb.get_learner("rw")
        >>> parameters = [*rw.parameters, hb.Parameter("decay", "unit")]
        >>> learner = hb.Learner("fading", parameters, rw.learn, after_trial=fade)
        """
        return read(Input("equals", cells.header_key(column), cells.label_key(label)))

    def named_in(self, column: str) -> Tensor:
        """Whether a column holds this option's label.

        Parameters
        ----------
        column : str
            The name of a column of the log.

        Returns
        -------
        tensor
            A flag.

        Examples
        --------
        >>> def bonus(state, trial, parameters):
        ...     return parameters["pull"] * trial.named_in("advised")
        >>> add_on = hb.AddOn("advice", "following advice", [hb.Parameter("pull", "real")], bonus=bonus)
        """
        return read(Input("named_in", cells.header_key(column)))

    def is_option(self, label: object) -> Tensor:
        """Whether this option has a given label.

        Parameters
        ----------
        label : str or number
            As the log's `choice` column writes it.

        Returns
        -------
        tensor
            A flag.

        Examples
        --------
        >>> def bonus(state, trial, parameters):
        ...     return parameters["pull"] * trial.is_option("go")
        >>> add_on = hb.AddOn("go", "a bias to act", [hb.Parameter("pull", "real")], bonus=bonus)
        """
        return read(Input("is_option", label=cells.label_key(label)))

    def stage(self, column: str) -> Self:
        """The same trial, seen from a later choice in it.

        Parameters
        ----------
        column : str
            One of the learner's `stages`.

        Returns
        -------
        Trial
            Its `chosen` is that stage's choice.

        Examples
        --------
        >>> def start(initial_value, parameters):
        ...     return {"value": initial_value, "later": initial_value}
        >>> def after_trial(state, trial, parameters):
        ...     learns = trial.stage("choice2").chosen & trial.feedback
        ...     error = trial.chosen_outcome - state["later"]
        ...     return {"later": state["later"] + learns * parameters["alpha"] * error}
        >>> stages = {"choice2": lambda state, trial, parameters: hb.Softmax(parameters["beta"] * state["later"])}
        >>> rw = hb.get_learner("rw")
        >>> learner = hb.Learner("twice", rw.parameters, rw.learn, start, after_trial=after_trial, stages=stages)
        """
        return replace(self, chosen=self.named_in(column))

    def rate(self, parameters: Mapping[str, Tensor], name: str, news: Tensor) -> Tensor:
        """One of the learner's `rates`, which `+asymmetry` and `+confirmation` can then split in two.

        Parameters
        ----------
        parameters : dict
            As the learner's function was given them.
        name : str
            The rate's name.
        news : tensor
            Such as a prediction error. It is good if above 0. News that is the same for all options is taken to be
            about the chosen one.

        Returns
        -------
        tensor
            The rate itself or, once it is split, the one for this news.

        Examples
        --------
        >>> def learn(state, trial, parameters):
        ...     error = trial.outcome - state["value"]
        ...     return {"value": state["value"] + trial.rate(parameters, "alpha", error) * error}
        >>> learner = hb.Learner("even", hb.get_learner("rw").parameters, learn, rates=["alpha"])
        >>> hb.get_learner(learner, "asymmetry").parameter_names
        ['alpha_pos', 'alpha_neg', 'beta']
        """
        if name in parameters or not {f"{name}_pos", f"{name}_conf"} & parameters.keys():
            return parameters[name]
        if f"{name}_pos" in parameters:
            return pt.switch(news > 0, parameters[f"{name}_pos"], parameters[f"{name}_neg"])
        confirms = pt.eq(news > 0, self.chosen) if differ_by_option([news])[0] else news > 0
        return pt.switch(confirms, parameters[f"{name}_conf"], parameters[f"{name}_disconf"])

    def of_chosen(self, value: Tensor) -> Tensor:
        """The chosen option's value of an expression.

        Parameters
        ----------
        value : tensor
            Any expression for one option.

        Returns
        -------
        tensor
            It is 0 if none was chosen.

        Examples
        --------
        Here every outcome that is shown is held against what the chosen option promised.

        >>> def learn(state, trial, parameters):
        ...     error = trial.outcome - trial.of_chosen(state["value"])
        ...     return {"value": state["value"] + parameters["alpha"] * error}
        >>> learner = hb.Learner("expectant", hb.get_learner("rw").parameters, learn)
        """
        return across("sum", value, self.chosen)

    def sum(self, value: Tensor, among: Tensor | None = None) -> Tensor:
        """The sum of an expression over the options.

        Parameters
        ----------
        value : tensor
            Any expression for one option.
        among : tensor, optional
            A flag for the options to include. The default is those on offer.

        Returns
        -------
        tensor
            It is the same for all options.

        Examples
        --------
        >>> def choice(state, trial, parameters):
        ...     return hb.Softmax(parameters["beta"] * state["value"] / (1 + trial.sum(abs(state["value"]))))
        >>> rw = hb.get_learner("rw")
        >>> learner = hb.Learner("normalised", rw.parameters, rw.learn, choice=choice)
        """
        return across("sum", value, self.offered if among is None else among)

    def mean(self, value: Tensor, among: Tensor | None = None) -> Tensor:
        """The mean of an expression over the options.

        Parameters
        ----------
        value : tensor
            Any expression for one option.
        among : tensor, optional
            A flag for the options to include. The default is those on offer.

        Returns
        -------
        tensor
            It is the same for all options. The mean of no options is 0.

        Examples
        --------
        >>> def learn(state, trial, parameters):
        ...     centred = 0.5 + trial.outcome - trial.mean(trial.outcome, among=trial.shown)
        ...     return {"value": state["value"] + parameters["alpha"] * (centred - state["value"])}
        >>> learner = hb.Learner("centred", hb.get_learner("rw").parameters, learn)
        """
        return self.sum(value, among) / pt.maximum(self.sum(1.0, among), 1.0)

    def max(self, value: Tensor, among: Tensor | None = None) -> Tensor:
        """The largest value of an expression over the options.

        Parameters
        ----------
        value : tensor
            Any expression for one option.
        among : tensor, optional
            A flag for the options to include. The default is those on offer.

        Returns
        -------
        tensor
            It is the same for all options.

        Examples
        --------
        >>> def learn(state, trial, parameters):
        ...     regret = trial.max(trial.outcome, among=trial.shown) - trial.outcome
        ...     return {"value": state["value"] + parameters["alpha"] * (1 - regret - state["value"])}
        >>> learner = hb.Learner("regretful", hb.get_learner("rw").parameters, learn)
        """
        return across("max", value, self.offered if among is None else among)

    def min(self, value: Tensor, among: Tensor | None = None) -> Tensor:
        """The smallest value of an expression over the options.

        Parameters
        ----------
        value : tensor
            Any expression for one option.
        among : tensor, optional
            A flag for the options to include. The default is those on offer.

        Returns
        -------
        tensor
            It is the same for all options.

        Examples
        --------
        >>> def bonus(state, trial, parameters):
        ...     return -parameters["pull"] * (state["value"] <= trial.min(state["value"]))
        >>> add_on = hb.AddOn("wary", "avoiding the worst option", [hb.Parameter("pull", "real")], bonus=bonus)
        """
        return -self.max(-1.0 * value, among)
