"""An option that would have no effect is refused."""

import pytest

from aia.cli.main import run


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("predict MODEL DATA -o OUT/answers/ --scheduler=", "it is empty"),
        ("train DATA -o OUT/m.aia --cache-dir=", "it is empty"),
        ("predict MODEL DATA --keep=", "it is empty"),
        ("eval MODEL DATA --strict --max-skipped 50%", "does not go with"),
        ("calibrate MODEL DATA -o OUT/m.aia --budget 0.4", "--budget 40%"),
        ("ask MODEL --currency E", "this model counts sentences"),
        ("reproduce orthants --list", "runs no experiment"),
        ("reproduce orthants --label y", "do not apply"),
    ],
)
def test_refused_with_the_cause(text_model_file, tmp_path, capsys, call, cause):
    (tmp_path / "rows.csv").write_text("text,rating\nA fine room.,5\n")
    words = {"MODEL": text_model_file, "DATA": tmp_path / "rows.csv"}
    arguments = [str(words.get(word, word.replace("OUT", str(tmp_path)))) for word in call.split()]
    assert run(arguments) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [file.name for file in tmp_path.iterdir()] == ["rows.csv"]
