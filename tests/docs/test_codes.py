"""Known failures match by code, so each check has one."""

import ast

import pytest

from tests.support import REPOSITORY

SOURCES = sorted((REPOSITORY / "conformance/rl_conformance/contracts").rglob("*.py"))


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_each_check_has_a_code(source):
    calls = [node for node in ast.walk(ast.parse(source.read_text("utf-8"))) if isinstance(node, ast.Call)]
    checks = [call for call in calls if getattr(call.func, "id", None) in ("require", "expect")]
    assert [call.lineno for call in checks if "code" not in [word.arg for word in call.keywords]] == []
