"""As much of AWX's API as awx.awx needs to create things. It keeps what it is sent, and judges none of it."""

import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

API = "/api/v2/"


class FakeAwx(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.things, self.surveys = defaultdict(list), {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def add(self, kind, /, **fields):
        number = sum(map(len, self.things.values())) + 1
        url = f"{API}{kind}/{number}/"
        made = {**fields, "id": number, "url": url, "type": kind.removesuffix("s"), "summary_fields": {}}
        self.things[kind].append({**made, "scm_revision": "", "related": {"survey_spec": f"{url}survey_spec/"}})
        return self.things[kind][-1]

    def answer(self, method, url, body):
        path = urlsplit(url).path.removeprefix(API).strip("/")
        if path.endswith("survey_spec"):
            owner = int(path.split("/")[1])
            if method == "POST":
                self.surveys[owner] = body
            return 200, self.surveys.get(owner, {})
        if method == "POST":
            return (204, {}) if "/" in path else (201, self.add(path, **body))
        names = [value for key, value in parse_qsl(urlsplit(url).query) if key in ("name", "or__name")]
        kind = "job_templates" if path == "unified_job_templates" else path
        found = [thing for thing in self.things[kind] if thing["name"] in names]
        return 200, {"count": len(found), "next": None, "results": found}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.server.answer(self.command, self.path, json.loads(sent or "null"))
        self.send_response(status)
        self.send_header("X-API-Product-Name", "AWX")
        self.send_header("X-API-Product-Version", "24.6.1")
        self.end_headers()
        self.wfile.write(b"" if status == 204 else json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
