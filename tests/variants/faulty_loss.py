"""Faults for the family loss."""

import math

from rl_reference import DQN, Dispatcher, DQNLearner
from rl_reference.losses import as_float
from tests.variants.designs import ChainsTerms, HandedTheTerms, MergesInPlace
from tests.variants.parts import ListAware, fault


@fault("loss.union")
class DropsWhatIsNotFinite(Dispatcher):
    def merge(self, results):
        return {key: term for key, term in super().merge(results).items() if math.isfinite(as_float(term))}


@fault("loss.union")
class DropsZeros(Dispatcher):
    def merge(self, results):
        return {key: term for key, term in super().merge(results).items() if term}


@fault("loss.none-is-skipped", "loss.sometimes-none", "loss.nesting")
class NoneWipesEarlierTerms(Dispatcher):
    def merge(self, results):
        merged = {}
        for terms in results:
            merged = {} if terms is None else merged | terms
        return merged


@fault("loss.all-none")
class ReportsOnlyWithCallbackTerms(DQNLearner):
    def update(self, minibatch):
        values = super().update(minibatch)
        return values if len(values) > 1 else {}


@fault("loss.sometimes-none")
class KeepsKeysThatAllStepsHave(DQNLearner):
    def train(self, batch):
        steps = super().train(batch)
        return [{key: step[key] for key in step if all(key in other for other in steps)} for step in steps]


@fault("loss.equal-keys")
class LargestTermWins(Dispatcher):
    def merge(self, results):
        pairs = [pair for terms in filter(None, results) for pair in terms.items()]
        return dict(sorted(pairs, key=lambda pair: as_float(pair[1])))


@fault("loss.equal-keys", given=[HandedTheTerms])
class HandsEachLinkNothing(ChainsTerms):
    def train_step(self, group, minibatch):
        return self.merge(method(group, minibatch, {}) for method in self.hooks["on_train_step"])


@fault("loss.own-terms-survive")
class ReportsOnlyTheCallbacksTerms(DQNLearner):
    def update(self, minibatch):
        values = super().update(minibatch)
        return {key: value for key, value in values.items() if key != "td_loss"} or values


@fault("loss.own-terms-not-replaced")
class OverwritesItsOwnReport(DQNLearner):
    def update(self, minibatch):
        return {key.removeprefix("callback/"): value for key, value in super().update(minibatch).items()}


@fault("loss.inputs-untouched", "loss.no-carry-over")
class MergesIntoTheFirstResult(MergesInPlace):
    """A fault, since it is not declared."""


@fault("loss.no-carry-over")
class KeepsOneMapping(Dispatcher):
    kept = None

    def merge(self, results):
        self.kept = super().merge([self.kept, *results])
        return self.kept


@fault("loss.nesting")
class InnerListsReturnNothing(ListAware):
    def train_step(self, group, minibatch):
        answers = [(method.__self__, method(group, minibatch)) for method in self.hooks["on_train_step"]]
        return self.merge(terms for callback, terms in answers if callback.lists < 2)


@fault("loss.effect")
class TrainsOnHalfOfEachTerm(DQNLearner):
    def total_loss(self, terms):
        return (super().total_loss(terms) + terms["td_loss"]) / 2


@fault("loss.summary")
class AveragesWithTheRunningMean(DQN):
    def summarize(self, steps):
        summary = {}
        for step in steps:
            summary |= {key: (summary.get(key, value) + value) / 2 for key, value in step.items()}
        return summary
