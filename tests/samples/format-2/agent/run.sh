ask() { python3 /agent/ask.py "$@"; }
ask hello
if [ -e hint ]; then sed -i 's/n + 2/n * 2/' calc.py
fi