"""The source of an MCP server that has one tool."""

MCP_SERVER = """\
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {"tools": [{"name": "chirp", "description": "", "inputSchema": {"type": "object"}}]}
    if request["method"] == "initialize":
        result = {"protocolVersion": request["params"]["protocolVersion"],
                  "capabilities": {"tools": {}}, "instructions": "Chirp often.",
                  "serverInfo": {"name": "birds", "version": "1"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
