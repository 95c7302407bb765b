"""A processor whose API lacks a part of the scenarios passes once it says so, and fails until then."""

from typing import get_args

import pytest
from msgspec.structs import replace

from rl_conformance import Limits
from rl_conformance.profile import StreamPart
from rl_conformance.scenario.events import EventsScenario
from rl_reference.metrics import EventProcessor
from tests.streams import processors
from tests.streams.judging import family, having, judge, tripped

PARTS = get_args(StreamPart)
NEEDED_BY = {"failing_metrics": {"metric-failure"}, "unreadable_items": {"sync-failure"}}


class Lacking(processors.Offered):
    """It silently drops the parts that it lacks."""

    def __init__(self, lacks, declared, processor=EventProcessor):
        super().__init__(processor)
        self.lacks = lacks
        self.profile = replace(self.profile, limits=Limits(stream_lacks=frozenset(declared)))

    def build_processor(self, rig):
        if "logger" in self.lacks:
            rig.logger = None
        for metric in rig.metrics:
            if "split_metrics" in self.lacks and metric.event != "train_step":
                metric.splits = ("train", "valid")
        return super().build_processor(rig)

    def send(self, processor, event):
        changes = {"summary": None} if "summary" in self.lacks else {}
        if event.item:
            item = event.item._item
            script = item.script
            if "failing_metrics" in self.lacks:
                script = replace(script, failing=())
            if "unreadable_items" in self.lacks or (
                "unreadable_episodes" in self.lacks and event.name == "episode_end"
            ):
                script = replace(script, unreadable=False)
            changes["item"] = type(event.item)(item._replace(script=script))
        super().send(processor, type(event)(**vars(event) | changes))


@pytest.mark.parametrize("part", PARTS)
def test_a_part_that_is_declared_lacking_is_not_asked_for(part):
    assert tripped(judge(Lacking([part], declared=[]), "events"))
    results = judge(Lacking([part], declared=[part]), "events")
    assert having(results, "unsupported") == NEEDED_BY.get(part, set())
    assert len(having(results, "passed", "unsupported")) == len(family("events"))


def test_a_fault_shows_in_what_is_left():
    adapter = Lacking(PARTS, PARTS, processors.StoresAllAsTraining)
    assert tripped(judge(adapter, "events")) == {"splits-apart"}


def test_a_saved_scenario_that_needs_the_part_says_so():
    assert "needs logger" in EventsScenario(logger=True).skip_reason(Lacking([], ["logger"]).profile)
