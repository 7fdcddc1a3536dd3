ask() { python3 /agent/ask.py "$@"; }
ask "$(cat AGENTS.md 2>/dev/null)" >/dev/null
sed -i 's/n + 2/n * 2/' calc.py
