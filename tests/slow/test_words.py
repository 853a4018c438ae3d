import ast

from tests.cli.screens import other_words
from tests.support import ROOT


def test_notices_and_errors_use_one_word_for_one_thing():
    """The papers' experiments keep the papers' words."""
    found = []
    for path in sorted(set((ROOT / "aia").rglob("*.py")) - set((ROOT / "aia/experiments").rglob("*.py"))):
        for call in (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)):
            name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
            if name in ("info", "warning", "echo", "error", "stage", "AiaError", "UsageError"):
                texts = (node.value for node in ast.walk(call) if isinstance(node, ast.Constant))
                prose = (text for text in texts if isinstance(text, str) and " " in text)
                found += [f"{path.name}: {text}" for text in prose if other_words(text)]
    assert not found
