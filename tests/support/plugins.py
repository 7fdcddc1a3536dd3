"""A made-up plugin with a part of every kind, and ways to write plugins to disk."""

import json

SERVER = """\
import json, sys
tool = {"name": "pick", "description": "Picks a colour.", "inputSchema": {"type": "object"}}
start = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}}
start |= {"serverInfo": {"name": "p", "version": "1"}, "instructions": f"Given {sys.argv[1:]}"}
for line in sys.stdin:
    asked = json.loads(line)
    if "id" in asked:
        result = {"initialize": start, "tools/list": {"tools": [tool]}}.get(asked["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
LOGO_STEPS = "Draw the logo with three circles, and never with any more than three of them."


def page(
    description, body="Follow the steps of this page, in the order that they are in.", more=""
):
    return f"---\ndescription: {description}\n{more}---\n{body}\n"


def hooks(event, command):
    return {event: [{"hooks": [{"type": "command", "command": command}]}]}


def server(*arguments):
    return {"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py", *arguments]}


def option(**more):
    return {"type": "string", "title": "An option", "description": "What it is for.", **more}


def marketplace(*entries, name="acme"):
    return {"name": name, "owner": {"name": "Acme"}, "plugins": list(entries)}


SMALL = {
    MANIFEST: {"name": "brand-kit", "version": "1.2.0"},
    "skills/logo/SKILL.md": page("Draws the logo of the brand, on request.", LOGO_STEPS),
}
WHOLE = SMALL | {
    MANIFEST: {
        **SMALL[MANIFEST],
        "skills": ["./extra/"],
        "commands": {
            "status": {"source": "./pages/state.md", "description": "Shows the brand's status."},
            "about": {"content": "Say what the brand is.", "description": "Explains the brand."},
            "ship": {"content": "Ship it."},
        },
        "hooks": hooks("UserPromptSubmit", "echo The tone is $CLAUDE_PLUGIN_OPTION_TONE"),
        "lspServers": {
            "py": {"command": "no-such-server", "extensionToLanguage": {".py": "python"}}
        },
        "userConfig": {"tone": option(), "token": option(sensitive=True, required=True)},
    },
    "extra/type/SKILL.md": page("Chooses the typeface of the brand.", more="name: typeface\n"),
    "skills/bare/SKILL.md": "It has no description.\n",
    "skills/group/deep/SKILL.md": page("Is too deep to be found."),
    "pages/state.md": page("Is overridden by the manifest."),
    "commands/unused.md": page("Is replaced by the manifest's commands."),
    "agents/rev.md": page("Reviews work for the brand.", more="name: reviewer\n"),
    "agents/print/proof.md": page("Checks the proofs from the printer."),
    "hooks/hooks.json": {"hooks": hooks("SessionStart", '"${CLAUDE_PLUGIN_ROOT}/hooks/start.sh"')},
    "hooks/start.sh": '#!/bin/sh\ncat "$CLAUDE_PLUGIN_ROOT/skills/logo/SKILL.md"\n',
    "bin/swatch": "#!/bin/sh\necho teal\n",
    "output-styles/terse.md": page(
        "Terse.", "Answer in very few words.", "force-for-plugin: true\n"
    ),
    ".mcp.json": {"palette": server(), "vault": server("${user_config.token}")},
    "server.py": SERVER,
}


def write_files(folder, files):
    for path, content in files.items():
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(content if isinstance(content, str) else json.dumps(content))
        if str(content).startswith("#!"):
            target.chmod(0o755)
    return folder


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}
