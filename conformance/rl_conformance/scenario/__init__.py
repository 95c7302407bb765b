"""Scenarios: frozen data that says what a target is to do."""

from rl_conformance.scenario.loop import LoopScenario

Scenario = LoopScenario
