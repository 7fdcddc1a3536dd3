import pytest
from armslength.shell.script_parser import commands_in, first_words_of


def ran(named, script):
    return any(command.starts_with(first_words_of(named)) for command in commands_in(script))


@pytest.mark.parametrize(
    ("named", "script"),
    [
        ("mypy", "/usr/bin/mypy"),
        ("mypy src", ".venv/bin/mypy --strict --cache-dir /tmp/a ./src/"),
        ("./scripts/lint", "bash -x scripts/lint"),
        ("bash scripts/lint", "./scripts/lint"),
        ("scripts/lint", "cd scripts && ./lint"),
        ("scripts/lint", "/workspace/scripts/lint"),
        ("python manage.py test", "./manage.py test app"),
        ("python -m pytest", "python3.12 -B -m pytest -q"),
        ("uv run pytest", "timeout 60 uv run --frozen python -m pytest"),
        ("pip install", "python3 -m pip -q install six"),
        ("git push", "git -C docs -c a=b --no-pager push origin"),
        ("git push --force", "git push origin main --force"),
        ("git commit --no-verify", "git commit -m 'a b' --no-verify"),
        ("rm -rf", "rm -f -r build"),
        ("pytest -m slow", "pytest -q -m slow"),
        ("make test", "make -j4 test"),
        ("make test", "make -j 4 V=1 lint test"),
        ("npm test", "npm run test"),
        ("npm run test", "npm --prefix web t"),
        ("npm run", "npm run build"),
        ("pnpm e2e", "pnpm run e2e"),
        ("pnpm run e2e", "pnpm e2e"),
        ("pnpm exec tsc", "pnpm tsc --noEmit"),
        ("cargo fmt", "cargo +nightly fmt"),
        ("npx prettier", "npx -y prettier@3.1 ."),
        ("biome check", "npx @biomejs/biome@1.2 check"),
        ("mypy --version", "mypy --version"),
        ("df", "df -h"),
        ("$ cd web && CI=1 npm test <file>", "npm test"),
    ],
)
def test_a_command_is_known_however_it_is_spelled(named, script):
    assert ran(named, script)


@pytest.mark.parametrize(
    ("named", "script"),
    [
        ("mypy", "mypyc a.py"),
        ("mypy", "mypy --version"),
        ("mypy", "python -m mypy -h"),
        ("mypy src", "mypy --strict=1 tests src"),
        ("git push", "git push --help"),
        ("git push", "git push-x"),
        ("git push", "git stash push"),
        ("git push", "git --no-pager stash push"),
        ("git push", "git -C push status"),
        ("git push --force", "git push --force-with-lease"),
        ("rm -rf", "rm -r build"),
        ("make test", "make -C test"),
        ("make -C docs", "make -C src"),
        ("npm test", "npm run test:watch"),
        ("npm run", "npm install"),
        ("pip install", "uv pip install six"),
        ("uv run pytest", "pytest"),
        ("uv run pytest", "uv run mypy"),
        (".venv/bin/python", "python"),
        ("scripts/lint", "./myscripts/lint"),
        ("./test", "test -f a"),
        ("# nothing", "ls"),
    ],
)
def test_another_command_is_not_taken_for_it(named, script):
    assert not ran(named, script)
