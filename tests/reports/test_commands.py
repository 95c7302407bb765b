"""`rl-conformance report` and `diff`."""

import io
import json
import shutil
import sys

import pytest

from rl_conformance.cli import main
from rl_conformance.contracts import CONTRACTS
from rl_conformance.core.serialization import to_plain
from rl_conformance.reports.report import read
from tests.support import REPOSITORY

SAMPLE = REPOSITORY / "tests/samples/report-1.json"


@pytest.fixture
def command(capsys):
    def command(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return code, "".join(capsys.readouterr())

    return command


def release(project, name, *adapters, options=()):
    project.target(*adapters)
    project.judge(f"--rl-report={name}", *options)
    return name


def test_a_report_of_format_1_opens_whole_in_each_format(command, tmp_path):
    def kept(now, then):
        if isinstance(then, dict):
            return all(kept(now[key], value) for key, value in then.items())
        if isinstance(then, list):
            ordered = sorted if all(isinstance(item, str) for item in then) else list
            return len(now) == len(then) and all(map(kept, ordered(now), ordered(then)))
        return now == then

    assert kept(json.loads(json.dumps(to_plain(read(SAMPLE)))), json.loads(SAMPLE.read_text("utf-8")))
    outcome = command("report", SAMPLE, "-o", tmp_path / "a.html", "-o", tmp_path / "a.MD")
    assert outcome == (0, "1 failing, 3 judged, not all\n")
    for page in ("a.html", "a.MD"):
        assert "Hook overhead" in (tmp_path / page).read_text("utf-8")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_is_read_as_people_save_it(tmp_path, encoding):
    (tmp_path / "r.json").write_bytes(SAMPLE.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert read(tmp_path / "r.json") == read(SAMPLE)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("[1]", "no report of rl-conformance"),
        ("<html>", "not a JSON report"),
        ('{"format": 1, "results": [{"tar', "cut short"),
        ('{"format": 2, "results": []}', "upgrade"),
        ('{"format": 1, "results": [{"target": 1}]}', "cannot be read"),
    ],
)
def test_a_bad_report_gets_its_cause_and_a_fix(command, tmp_path, text, words):
    (tmp_path / "r.json").write_text(text)
    code, said = command("report", tmp_path / "r.json", "-o", tmp_path / "out.html")
    assert (code, words in said, "Fix: " in said) == (2, True, True)
    assert not (tmp_path / "out.html").exists()


def test_merging_keeps_each_environments_verdicts(project, command):
    release(project, "py310/report.json", "TinyAdapter(Deaf)")
    release(project, "py313/report.json", "TinyAdapter(Untidy)", options=["--rl-strict"])
    parts = [read(project.path / name / "report.json") for name in ("py310", "py313")]
    failing = sum(result.fails(strict=part.strict) for part in parts for result in part.results)
    arguments = ["py310/report.json", "py313/report.json", "./py310/report.json"]
    code, said = command("report", *arguments, "-o", "all.json", "-o", "all.html")
    assert (code, said.startswith(f"{failing} failing")) == (0, True)

    merged = read(project.path / "all.json")
    assert len(merged.results) == sum(len(part.results) for part in parts)
    stops = {r.environment: r.status for r in merged.results if r.contract == "abort.stops"}
    assert stops == {"py310": "failed", "py313": "passed"}
    _, said = command("report", "all.json", "py310/report.json")
    assert "mypkg (found through its file) in all/py313" in said


def test_diff_says_what_got_worse_and_what_was_fixed(project, command):
    old = release(project, "old.json", "TinyAdapter(Deaf)")
    new = release(project, "new.json", "TinyAdapter(Miscounts, dialect=Dialect(none_means='go_on'))")
    code, said = command("diff", old, new)
    worse, fixed = said.split("\nfixed")
    assert code == 1
    assert "counting.timesteps" in worse
    assert "Smallest case: " in worse
    assert "abort.stops" in fixed
    assert command("diff", new, new) == (0, "mypkg -> mypkg\n\n0 worse, 0 fixed, 0 changed\n")


def test_diff_takes_a_lost_verdict_for_a_regression_and_a_gained_one_not(project, command):
    both = release(project, "both.json", "TinyAdapter()", "TinyAdapter(name='Other')")
    fewer = release(project, "fewer.json", "TinyAdapter(features=set())")
    code, said = command("diff", both, fewer)
    said = " ".join(said.split())
    assert (code, "passed -> unsupported" in said, "passed -> no result" in said) == (1, True, True)
    assert command("diff", fewer, both)[0] == 0


def test_diff_notes_a_changed_dialect_and_other_scenarios(project, command):
    old = release(project, "old.json", "TinyAdapter()")
    dialect = "Dialect(restart_calls='zeroed')"
    new = release(project, "new.json", f"TinyAdapter(dialect={dialect})", options=["--rl-seed=1"])
    code, said = command("diff", old, new)
    assert (code, "restart_calls: kept -> zeroed" in said, "depth or seed" in said) == (0, True, True)


def test_merging_and_comparing_keep_that_a_run_is_incomplete(project, command):
    whole = release(project, "whole.json", "TinyAdapter()")
    part = release(project, "part.json", "TinyAdapter()", options=["-k", "abort.stops"])
    total = len(CONTRACTS)
    assert command("report", whole, part, "-o", "all.json") == (0, f"{total + 1} of {2 * total} judged\n")
    assert not read(project.path / "all.json").complete
    code, said = command("diff", part, part)
    assert (code, f"The new report is incomplete: 1 of {total} judged." in said) == (0, True)

    shutil.copy(whole, "again.json")
    command("report", whole, "again.json", "-o", "all.json")
    assert read(project.path / "all.json").complete


def test_a_pass_in_a_replay_is_no_fix(project, command):
    old = release(project, "old.json", "TinyAdapter(Deaf)")
    [replay] = [r.evidence.replay for r in read(project.path / old).results if r.contract == "abort.stops"]
    new = release(project, "new.json", "TinyAdapter()", options=[replay.split()[-1]])
    code, said = command("diff", old, new)
    assert (code, " 0 fixed" in said, "judged, in a replay" in said) == (1, True, True)


@pytest.mark.parametrize(("kept", "words"), [(None, "passed"), (5, "5 judged, not all")])
def test_a_report_of_the_first_release_is_green_only_if_it_is_whole(command, tmp_path, kept, words):
    old = json.loads((REPOSITORY / "tests/release/0.1.0/report.json").read_text("utf-8"))
    old["targets"] = [info for info in old["targets"] if info["target"] == "plain_loop_adapter.py"]
    old["results"] = [r for r in old["results"] if r["target"] == "plain_loop_adapter.py"][:kept]
    (tmp_path / "old.json").write_text(json.dumps(old))
    assert command("report", tmp_path / "old.json")[1].endswith(f"{words}\n")
    assert read(tmp_path / "old.json").complete == (kept is None)


@pytest.mark.parametrize("arguments", [["report", "new.json"], ["diff", "old.json", "new.json"]])
def test_a_console_that_lacks_a_variants_letters_spells_them_out(project, monkeypatch, arguments):
    release(project, "old.json", "TinyAdapter(name='学习')")
    release(project, "new.json", "TinyAdapter(Deaf, name='学习')")
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    main(arguments)
    assert rb"\u5b66\u4e60" in console.buffer.getvalue()
