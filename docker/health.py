"""Exit with 0 if the service in this container answers."""

import http.client
import os
import sys

connection = http.client.HTTPConnection("127.0.0.1", int(os.environ.get("QUIETSIDE_PORT") or 8000), timeout=10)
connection.request("GET", "/healthz")
sys.exit(connection.getresponse().status != 200)
