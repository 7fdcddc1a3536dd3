import pytest
from envstack import MissingSetting, load


def test_later_layers_win(tmp_path):
    (tmp_path / ".env").write_text("A=1\nB=1\nC=1\n")
    (tmp_path / ".env.test").write_text("B=2\n")
    config = load(tmp_path, "test", {"C": "3", "PATH": "/bin"})
    assert config.values == {"A": "1", "B": "2", "C": "3"}
    assert [config.origin(name) for name in "ABC"] == [".env", ".env.test", "environment"]


def test_local_file_blanks_a_setting(tmp_path):
    (tmp_path / ".env").write_text("ERROR_DSN=https://errors.example.org/7\n")
    (tmp_path / ".env.local").write_text("ERROR_DSN=\n")
    assert load(tmp_path).values == {"ERROR_DSN": ""}


def test_require(tmp_path):
    with pytest.raises(MissingSetting):
        load(tmp_path).require("PORT")
