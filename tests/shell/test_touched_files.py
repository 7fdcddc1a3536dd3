import pytest
from armslength.shell.patch_paths import paths_in_patch
from armslength.shell.script_parser import commands_in

ENVELOPE = """*** Begin Patch
*** Update File: a.py
*** Move to: b.py
+*** Add File: quoted.py
*** Add File: c d.py
*** Delete File: e.py
*** End Patch
"""
DIFF = "--- a/a.py\t2020\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b\n--- /dev/null\n+++ b/b.py\n"
EDIT = """from pathlib import Path
p = Path("a.py")
p.write_text(p.read_text().replace("a", "b"))
p = "b.py"
with open(p, mode="a") as file:
    file.write(open("c.py").read())
for p in names:
    open(p, "w")
"""


@pytest.mark.parametrize(
    ("script", "read", "written"),
    [
        ("cd src && cat a ../b /c", ["src/a", "b", "/c"], []),
        ("head -n 5 a; tail -20 b; nl -ba c | sed -n 1,9p; sed -n 1p d", [*"abcd"], []),
        ("grep -A 3 x Makefile; grep -rn -e x src a.py", ["Makefile", "a.py"], []),
        ("rg -g '*.py' a.b src b.py", ["b.py"], []),
        ("sort < a > b 2>> c", ["a"], ["b", "c"]),
        ("a > /dev/null 2>&1; b >&2; c 2>&-; echo '> d'", [], []),
        ("cd a && b && cd ../c && d &> e", [], ["c/e"]),
        ("{ a; b; } > c; > d", [], ["c", "d"]),
        ("echo | sudo tee -a a", [], ["a"]),
        ("sed -i.bak s/a/b/ a; sed -Ei '' -e s/a/b/ b; perl -0pi -e s/a/b/ c", [], [*"abc"]),
        ("cp -r a b; cp c d e/; mv f g", [], ["b", "e/c", "e/d", "f", "g"]),
        ("rm -rf -- a; touch -d now b", [], ["a", "b"]),
        ("git -C src mv a b; git rm c; git rm --cached d; git add e", [], ["src/a", "src/b", "c"]),
        ("for f in a b; do sed -i s/a/b/ $f; done", [], ["a", "b"]),
        ("rm $F ~/a $(b); find . -exec rm {} +; cd $D; rm c /d", [], ["/d"]),
        (f"cd s && apply_patch <<'E'\n{ENVELOPE}E", [], ["s/a.py", "s/b.py", "s/c d.py", "s/e.py"]),
        (f"git apply <<'E'\n{DIFF}E", [], ["a.py", "b.py"]),
        (f"cat <<'E' | patch -p1\n{DIFF}E", [], ["a.py", "b.py"]),
        (f"git apply --check <<'E'\n{DIFF}E", [], []),
        (f"cat > fix.diff <<'E'\n{DIFF}E", [], ["fix.diff"]),
        (f"uv run python - <<'E'\n{EDIT}E", ["a.py", "c.py"], ["a.py", "b.py"]),
        ("""python3 -c "open('a', 'w'); print('open(b)')" """, [], ["a"]),
    ],
)
def test_the_files_that_a_script_reads_and_writes(script, read, written):
    commands = commands_in(script)
    assert [path for command in commands for path in command.read] == read
    assert [path for command in commands for path in command.written] == written


def test_a_patch_names_both_ends_of_a_move():
    assert paths_in_patch(ENVELOPE) == ("a.py", "b.py", "c d.py", "e.py")
    assert paths_in_patch("rename from a\nrename to b\n") == ("a", "b")
