import json
import os
import sys
import urllib.request as u

text = " ".join(sys.argv[1:]) or sys.stdin.read()
body = {"model": os.environ.get("ARMSLENGTH_MODEL"), "stream": True, "max_tokens": 100}
body |= {"messages": [{"role": "user", "content": text}], **json.loads(os.getenv("EXTRA", "{}"))}
url, key = os.environ["ANTHROPIC_BASE_URL"], {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}
answer = u.urlopen(u.Request(url + "/v1/messages", json.dumps(body).encode(), key)).read().decode()
print(answer)
sys.exit("message_stop" not in answer)
