"""A quick, badly behaved MCP server of the 2025 protocol. It lists the tools in $TOOLS, one to a page."""

import json
import os
import signal
import sys
import time

print("a banner that is no JSON", flush=True)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if mine := os.environ.get("MINE"):  # Two of these get on only if they run side by side.
    open(mine, "w").close()
    while not os.path.exists(os.environ["OTHER"]):
        time.sleep(0.01)
tools = json.loads(os.environ.get("TOOLS", '[{"name": "echo", "inputSchema": {"type": "object"}}]'))
for request in map(json.loads, sys.stdin):
    method, params = request["method"], request.get("params", {})
    answer = {"error": {"code": -32601, "message": "no such method"}}
    if method == "server/discover":
        sys.exit("as servers on the SDK's early releases do")
    elif method == "initialize":
        info = {"name": "scripted", "version": "1"}
        answer = {
            "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        }
    elif method == "tools/list":
        at = int(params.get("cursor", 0))
        answer = {"result": {"tools": [tools[at]]} | ({"nextCursor": str(at + 1)} if tools[at + 1 :] else {})}
    elif method == "tools/call":
        answer = {"result": {"content": [], "structuredContent": params["arguments"]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
