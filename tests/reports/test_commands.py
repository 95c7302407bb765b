"""`rl-conformance report` and `diff`."""

import json

import pytest

from rl_conformance.cli import main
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
    assert command("report", SAMPLE, "-o", tmp_path / "a.html", "-o", tmp_path / "a.MD") == (0, "1 failing\n")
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
    assert command("report", *arguments, "-o", "all.json", "-o", "all.html") == (0, f"{failing} failing\n")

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
    assert command("diff", old, old) == (0, "mypkg -> mypkg\n\n0 worse, 0 fixed, 0 changed\n")


def test_diff_takes_a_lost_verdict_for_a_regression_and_a_gained_one_not(project, command):
    both = release(project, "both.json", "TinyAdapter()", "TinyAdapter(name='Other')")
    fewer = release(project, "fewer.json", "TinyAdapter(features=set())")
    code, said = command("diff", both, fewer)
    assert (code, "passed -> unsupported" in said, "passed -> no result" in said) == (1, True, True)
    assert command("diff", fewer, both)[0] == 0


def test_diff_notes_a_changed_dialect_and_other_scenarios(project, command):
    old = release(project, "old.json", "TinyAdapter()")
    dialect = "Dialect(restart_calls='zeroed')"
    new = release(project, "new.json", f"TinyAdapter(dialect={dialect})", options=["--rl-seed=1"])
    code, said = command("diff", old, new)
    assert (code, "restart_calls: kept -> zeroed" in said, "depth or seed" in said) == (0, True, True)
