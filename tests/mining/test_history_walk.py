"""Which commits are read as pieces of work."""

from armslength.mining.add_tasks import open_history
from armslength.mining.history_walk import changes_in


def walked(project):
    with open_history(project.root) as history:
        return [change.message for change in changes_in(history)]


def empty_commits(project, *messages):
    for message in messages:
        project.git("commit", "--allow-empty", "--message", message)


def merge(project, branch, into, message, *options):
    project.git("checkout", into)
    project.git("merge", "--no-ff", branch, "--message", message, *options)


def test_work_that_reaches_main_only_in_releases_is_read_once(project):
    project.git("branch", "work")
    empty_commits(project, "Hotfix")
    project.git("checkout", "work")
    empty_commits(project, "First (#1)")
    merge(project, "main", "work", "Merge branch 'main' into work")
    empty_commits(project, "Second (#2)")
    merge(project, "work", "main", "Ship it")
    assert walked(project) == [
        "Ship it",
        "Second (#2)",
        "Merge branch 'main' into work",
        "First (#1)",
        "Hotfix",
    ]


def test_a_pull_request_of_several_commits_is_one_piece_of_work(project):
    project.git("checkout", "-b", "topic")
    empty_commits(project, "Start on it (#7)", "Finish it (#7)")
    merge(project, "topic", "main", "Merge pull request #8 from someone/main")
    assert walked(project) == ["Merge pull request #8 from someone/main"]


def test_another_projects_history_is_not_read(project):
    project.git("checkout", "--orphan", "library")
    empty_commits(project, "Start", "First (#1)", "Second (#2)")
    merge(project, "library", "main", "Add the library", "--allow-unrelated-histories")
    assert walked(project) == ["Add the library"]
