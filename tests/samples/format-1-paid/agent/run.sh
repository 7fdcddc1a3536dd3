ask() { python3 /agent/ask.py "$@"; }
text=$(cat AGENTS.md - 2>/dev/null)
ask "$text" >/dev/null; ask "$text Go on." >/dev/null
[ ! -e AGENTS.md ] || sed -i 's/n + 2/n * 2/' calc.py
