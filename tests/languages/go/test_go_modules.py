"""What is decided about a Go project before anything is installed."""

import json
import subprocess
from datetime import UTC, datetime

import pytest
from armslength.languages.ecosystem import DependenciesUnavailable, ProjectToInstall
from armslength.languages.go import go_settings
from armslength.languages.go.go_modules import GoModules
from armslength.trees import Entry
from support.toolchains import require

GO_MOD = "module calc\n\ngo 1.22\n\nrequire (\n\tone.invalid/a v1.0.0 // indirect\n)\n"


def tree_of(files):
    return {path: Entry.of(text.encode()) for path, text in files.items()}


def project_of(files, folder="", tools=()):
    return ProjectToInstall(tree_of(files), folder, datetime(2025, 1, 1, tzinfo=UTC), tools=tools)


def test_commits_share_an_environment_until_what_is_required_changes():
    def key(text, **more):
        return GoModules().dependency_key(tree_of({"go.mod": text, **more}))

    same = "module calc\ngo 1.22\nrequire one.invalid/a v1.0.0\nretract v0.1.0\n"
    assert key(GO_MOD) == key(same, **{"testdata/go.mod": "module sample"})
    assert key(GO_MOD) != key(GO_MOD.replace("v1.0.0", "v1.0.1"))
    assert key(GO_MOD) != key(f"{GO_MOD}replace one.invalid/a => ./a\n")


def test_a_module_is_installed_in_its_own_folder_or_in_its_workspaces():
    files = {"go.mod": GO_MOD, "inner/go.mod": GO_MOD}
    folders = ["inner/deep", "inner", ""]
    assert GoModules().project_folder(tree_of(files), folders) == "inner"
    assert GoModules().project_folder(tree_of({**files, "go.work": ""}), folders) == ""


@pytest.mark.parametrize(
    ("settings", "is_second"), [('version: "2"\n', True), ("linters: {}\n", False)]
)
def test_the_linter_is_of_the_version_that_reads_the_projects_settings(settings, is_second):
    project = project_of({"go.mod": GO_MOD, ".golangci.yml": settings}, tools=["golangci-lint"])
    plan = GoModules().plan(project, "")
    module, *_ = json.loads(plan.files["go/install.json"].read())["tools"]["golangci-lint"]
    assert module.endswith("/v2") == is_second


@pytest.mark.parametrize(
    ("recipe", "pin"),
    [
        ("uses: golangci/golangci-lint-action@v9.1.0\n  with:\n    version: v2.8\n", "v2.8"),
        ("golangci_version: v2.11\n", "v2.11"),
        ("run: go install ./cmd/golangci-lint@v2.1.6\n", "v2.1.6"),
        ("uses: golangci/golangci-lint-action@v9.1.0\n  with:\n    go-version: 1.22\n", ""),
    ],
)
def test_a_tool_is_of_the_version_that_the_project_checks_with(recipe, pin):
    files = {"go.mod": GO_MOD, ".github/workflows/lint.yml": recipe}
    plan = GoModules().plan(project_of(files, tools=["golangci-lint"]), "")
    assert json.loads(plan.files["go/install.json"].read())["tools"]["golangci-lint"][2] == pin


@pytest.mark.parametrize("has_go", [True, False])
def test_the_registries_are_those_of_the_users_settings(tmp_path, monkeypatch, has_go):
    require("go")
    (tmp_path / "env").write_text("GOPROXY=http://127.0.0.1:1/a|b.invalid,direct\nGOSUMDB=off\n")
    for name in ("GOPROXY", "GOSUMDB"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GOENV", str(tmp_path / "env"))
    monkeypatch.setenv("GOPRIVATE", "own.invalid")
    monkeypatch.setenv("GOTOOLCHAIN", "local")
    if not has_go:
        monkeypatch.setenv("PATH", str(tmp_path))
    registries = GoModules().registries()
    assert registries.urls == ["http://127.0.0.1:1/a", "https://b.invalid"]
    assert registries.variables["GOPRIVATE"] == "own.invalid"
    assert registries.variables["GOTOOLCHAIN"] == "local"


def test_a_go_that_is_too_old_will_do_only_if_it_may_fetch_another(tmp_path):
    settings = {"GOROOT": str(tmp_path), "GOVERSION": "go1.22.3", "GOTOOLCHAIN": "local"}
    assert go_settings.local_go(settings, (1, 22, 3), [], []).description == "Go 1.22.3"
    with pytest.raises(
        DependenciesUnavailable, match=r"needs Go 1\.22\.10, and this is Go 1\.22\.3"
    ):
        go_settings.local_go(settings, (1, 22, 10), [], [])
    assert go_settings.local_go({**settings, "GOTOOLCHAIN": "auto"}, (1, 22, 10), [], [])


def test_the_users_modules_are_hidden_where_they_lie_inside_the_toolchain(tmp_path):
    settings = {"GOROOT": str(tmp_path), "GOVERSION": "go1.22.3", "GOPATH": f"{tmp_path}/own"}
    assert go_settings.local_go(settings, (), [], []).hidden == [tmp_path / "own"]


@pytest.mark.parametrize(
    ("more", "summary", "named"),
    [
        ("go 1.999\n", "it needs a newer Go", "1.999"),
        ("require one.invalid/a v1.0.0\n", "a module that your GOPROXY", "one.invalid/a"),
        ("require one.invalid/a v1.0.0\nreplace one.invalid/a => ../a\n", "from outside", "../a"),
    ],
)
def test_a_failed_download_gets_its_cause(tmp_path, monkeypatch, more, summary, named):
    require("go")
    (tmp_path / "go.mod").write_text(f"module calc\n{more}")
    monkeypatch.setenv("GOPROXY", tmp_path.as_uri())
    monkeypatch.setenv("GOTOOLCHAIN", "local")
    monkeypatch.setenv("GOSUMDB", "off")
    done = subprocess.run(["go", "mod", "download"], cwd=tmp_path, capture_output=True, text=True)
    failure = GoModules().explain_failure(done.stderr)
    assert failure, done.stderr
    assert summary in failure.summary
    assert named in failure.detail
