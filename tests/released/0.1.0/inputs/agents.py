import hbelief as hb


def win_stay(situation):
    here = [past for past in situation.history if past.context == situation.context]
    if here and here[-1].reward == situation.rules.win:
        return here[-1].choice
    return situation.rng.choice(situation.options)


def distracted(lapses):
    def choose(situation):
        return None if situation.rng.random() < lapses else win_stay(situation)

    return choose


class Leaning(hb.Agent):
    attempts = 2

    def __init__(self, first=0.5, stumbles=0.0):
        self.first, self.stumbles = first, stumbles

    def choose(self, situation):
        if situation.rng.random() < self.stumbles:
            return hb.Answer(None, details={"why": "stumbled"})
        others = len(situation.options) - 1
        chances = [self.first, *[(1 - self.first) / others] * others]
        choice = situation.rng.choice(situation.options, p=chances)
        return hb.Answer(choice, dict(zip(situation.options, chances, strict=True)))


closure = distracted(0.2)
instance = Leaning(first=0.8, stumbles=0.3)
