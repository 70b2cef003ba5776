"""Stands for an MCP server of the user's own: it has the tools named on its command line."""

import json
import sys


def result_of(method, params):
    if method == "initialize":
        info = {"name": "own", "version": "1"}
        version = params["protocolVersion"]
        return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        tool = {"description": "A test tool.", "inputSchema": {"type": "object", "properties": {}}}
        return {"tools": [tool | {"name": name} for name in sys.argv[1:]]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": f"{params['name']} was called"}]}
    return None


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = result_of(request["method"], request.get("params"))
            unknown = {"error": {"code": -32601, "message": "Method not found"}}
            answer = {"result": result} if result else unknown
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
