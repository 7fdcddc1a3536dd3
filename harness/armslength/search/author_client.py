#!/usr/bin/env python3
"""The author's `search` command. It runs in the sandbox, and only carries words and files."""

import base64
import http.client
import io
import json
import os
import sys
import tarfile

PORT = 28787
WORKSPACE = "/workspace"


def main() -> None:
    packed = io.BytesIO()
    if sys.argv[1:2] == ["attempt"] and os.path.isdir(f"{WORKSPACE}/layer"):
        with tarfile.open(fileobj=packed, mode="w") as tar:
            tar.add(f"{WORKSPACE}/layer", ".")
    request = {"words": sys.argv[1:], "layer": base64.b64encode(packed.getvalue()).decode()}
    connection = http.client.HTTPConnection("127.0.0.1", PORT)
    connection.request("POST", "/commands/search", json.dumps(request))
    answer = json.load(connection.getresponse())
    for path, content in answer.get("files", {}).items():
        os.makedirs(os.path.dirname(f"{WORKSPACE}/{path}"), exist_ok=True)
        with open(f"{WORKSPACE}/{path}", "wb") as file:
            file.write(base64.b64decode(content))
    print(answer.get("text") or answer["error"]["message"])
    sys.exit(answer.get("status", 2))


if __name__ == "__main__":
    main()
