"""What the terminal says at the end of a run, and the remarks that all reports share."""

import re

import pytest
from msgspec.structs import replace

from rl_conformance.core.escaping import harmless
from rl_conformance.known_failures import bundled
from rl_conformance.known_failures.entries import Entry
from rl_conformance.protocol.messages import LeftOut
from rl_conformance.reports.html import to_html
from rl_conformance.reports.markdown import to_markdown
from rl_conformance.reports.report import read
from rl_conformance.reports.summary import summary
from rl_conformance.results.verdicts import Note

COMMANDS = "::error::a ##[error]b ##vso[task.complete]c ##teamcity[message]d"


def test_the_table_uses_words_and_has_only_the_families_that_apply(project):
    project.target("TinyAdapter(Untidy)")
    text = project.judge().text
    assert re.search(r"^abort +\d+ passed, 1 advice$", text, re.M)
    assert not re.search("^learner|unsupported", text, re.M)


def test_each_cause_is_told_once(project, monkeypatch):
    monkeypatch.setenv("CI", "true")  # where pytest repeats whole messages in its short summary
    project.target("TinyAdapter(Deaf)", "TinyAdapter(Both, name='Both')")
    run = project.judge("--junitxml=junit.xml")
    assert run.counts["failed"] > 6
    assert run.text.count("Replay: ") == len(re.findall("^failed ", run.text, re.M)) == 2
    assert re.search(r"^failed +abort.stops, abort.any-vote-wins, .* in Tiny, Both$", run.text, re.M)
    for whole in ((project.path / "junit.xml").read_text("utf-8"), project.judge("-v").text):
        assert whole.count("Replay: ") >= run.counts["failed"]


def test_an_exception_that_breaks_several_claims_is_told_once(project):
    code = """
        class Raises(Trainer):
            def step_hook(self):
                if not super().step_hook():
                    raise KeyError("no summary")
                return True
        """
    project.target("TinyAdapter(Raises)", code=code)
    run = project.judge()
    raised = [r["evidence"] for r in run.results if "error" in (r.get("evidence") or {}).get("data", {})]
    assert len({evidence["code"] for evidence in raised}) > 1
    assert run.text.count("Replay: ") == len(re.findall("^failed ", run.text, re.M)) == 1


def test_a_count_of_what_was_judged_says_how_much_did_not_apply(project):
    run = project.judge("-k", "learner", target="tiny.py")
    assert len(run.results) == len(run.having("unsupported")) > 0
    assert f"judged. Of those, {len(run.results)} did not apply." in run.text


def test_inherited_known_failures_take_one_line(project, monkeypatch):
    ids = ("abort.cleanup-after-exception", "counting.timesteps", "counting.continue")
    entries = tuple(Entry(contract=name, reason=f"base breaks {name}") for name in ids)
    monkeypatch.setattr(bundled, "bundled_entries", lambda framework: entries)
    code = """
        class Heir(Untidy, Miscounts): pass
        origins = (Origin(framework="base", version="1", variant="Base"),)
        """
    project.target("TinyAdapter(Heir, origins=origins)", code=code)
    text = project.judge().text
    assert "3 known failures are inherited from base" in text
    assert "base breaks" not in text
    assert "base breaks counting.continue" in project.judge("-v").text


def test_each_rendering_has_each_remark(project):
    run = project.judge("--rl-report=r.json", target="tiny.py")
    assert "\n    code in tiny.py\n" in run.text
    report = read(project.path / "r.json")
    [info], (first, *others) = report.targets, report.results
    report = replace(
        report,
        targets=(replace(info, left_out=(LeftOut(name="Odd", reason="It is odd.", fix="Adapt it."),)),),
        results=(replace(first, unreached=("rare",)), *others),
        notes=(
            Note(target="tiny.py", level="warning", text="The file is silent."),
            Note(target="tiny.py", variant="Tiny", text="Declare less."),
        ),
    )
    for text in ("\n".join(summary(report, 200, in_full=False)), to_html(report), to_markdown(report)):
        assert "code in tiny.py" in text
        assert "Odd: It is odd. Adapt it." in text
        assert "no scenario reached these of its checks: rare" in text
        assert "The file is silent." in text
        assert "Tiny: Declare less." in text


def test_a_contract_that_the_witness_cannot_judge_leaves_the_run_incomplete(project):
    conftest = """
        from rl_conformance import LoopCase, contract
        from rl_conformance.contracts.base import unseen

        @contract("mylab.blind")
        def blind(case: LoopCase):
            yield unseen(case.trace[0], "it is dark")
        """
    project.write("conftest.py", conftest)
    run = project.judge("--rl-report=badge.svg", target="tiny.py")
    assert "not judged mylab.blind in Tiny: it is dark" in run.text
    assert (run.code, run.report["complete"], run.of("mylab.blind")["status"]) == (0, False, "unsupported")
    assert [gap["contract"] for gap in run.report["unjudged"]] == ["mylab.blind"]
    total = len(run.results)
    assert f"{total - 1} of {total} judged" in (project.path / "badge.svg").read_text("utf-8")


@pytest.mark.parametrize("worker", [False, True])
def test_a_targets_log_commands_reach_no_log(project, monkeypatch, worker):
    monkeypatch.setenv("CI", "true")
    code = f"""
        import warnings
        SAID = {COMMANDS!r} + "\\n" + {COMMANDS!r}
        warnings.warn(SAID)

        class Rude(Deaf):
            def loop(self, budget):
                print(SAID)
                warnings.warn(SAID)
                if self.timesteps:
                    raise ValueError(SAID)
                super().loop(budget)

        class Quits(Trainer):
            def loop(self, budget):
                print(SAID)
                raise SystemExit(SAID)
        """
    project.target(f"TinyAdapter(Rude, name={COMMANDS!r})", "TinyAdapter(Quits)", code=code)
    project.write("broken.py", f"print({COMMANDS!r})\nraise ValueError({COMMANDS!r})")
    options = ["-rA", "-v", "--junitxml=out.xml", "-o", "junit_logging=all", "--rl-conformance=broken.py"]
    run = project.judge(*options, "--rl-report=out.md", "--rl-report=out.json", worker=worker)
    assert "ValueError: \\x3a:error::a" in run.text
    for text in (run.text, *(path.read_text("utf-8") for path in project.path.glob("out.*"))):
        assert not re.findall(r"^\s*::.*|.*##\w*\[.*", text, re.M)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a :::stop", r"a \x3a::stop"),
        ("###[group]", r"#\x23#[group]"),
        ("travis_fold:start:x", r"travis_fold\x3astart:x"),
        ("--- heading", r"\x2d-- heading"),
        ("a::b::c ## d[0]", "a::b::c ## d[0]"),
    ],
)
def test_only_the_start_of_a_command_is_spelled_out(text, shown):
    assert harmless(text) == harmless(shown) == shown
