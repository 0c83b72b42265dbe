"""As much of AWX's API as awx.awx needs to create, change and delete things. It keeps what it is sent.

It judges only a workflow's nodes, as AWX does: no cycle, and nothing for which the template does not prompt.
"""

import itertools
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

API = "/api/v2/"
NODES = "workflow_job_template_nodes"
_FILTERS = ("name", "identifier", "workflow_job_template")
_PROMPTS = {"limit": "limit", "extra_data": "variables", "instance_groups": "instance_groups"}
_PROMPTS |= {"job_type": "job_type", "diff_mode": "diff_mode"}


class FakeAwx(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.things, self.surveys = defaultdict(list), {}
        # By a thing's ID and the relation's name, the IDs that are linked to it.
        self.links = defaultdict(list)
        self._ids = itertools.count(1)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def add(self, kind, /, **fields):
        number = next(self._ids)
        url = f"{API}{kind}/{number}/"
        made = {**fields, "id": number, "url": url, "type": kind.removesuffix("s"), "summary_fields": {}}
        self.things[kind].append({**made, "scm_revision": "", "related": {"survey_spec": f"{url}survey_spec/"}})
        return self.things[kind][-1]

    def get(self, number):
        return next(thing for things in self.things.values() for thing in things if thing["id"] == number)

    def linked(self, thing, relation):
        return list(map(self.get, self.links[thing["id"], relation]))

    def answer(self, method, url, body):
        kind, *rest = urlsplit(url).path.removeprefix(API).strip("/").split("/")
        if not rest:
            if method == "POST":
                return (kind == NODES and self._unprompted(body, body)) or (201, self.add(kind, **body))
            asked = {key.removeprefix("or__"): value for key, value in parse_qsl(urlsplit(url).query)}
            found = self.things["job_templates" if kind == "unified_job_templates" else kind]
            for key in set(asked).intersection(_FILTERS):
                found = [thing for thing in found if str(thing[key]) == asked[key]]
            return _page(found)
        thing = self.get(int(rest[0]))
        if rest[1:]:
            return self._related(method, thing, rest[1], body)
        if method == "DELETE":
            return self._delete(kind, thing)
        if method == "PATCH":
            if kind == NODES and (refusal := self._unprompted(thing, body)):
                return refusal
            thing.update(body)
        return 200, thing

    def _related(self, method, thing, relation, body):
        if relation == "survey_spec":
            if method == "POST":
                self.surveys[thing["id"]] = body
            return 200, self.surveys.get(thing["id"], {})
        if method == "GET":
            return _page(self.linked(thing, relation))
        if relation == "create_approval_template":
            made = self.add("workflow_approval_templates", **body)
            thing["unified_job_template"], thing["related"]["unified_job_template"] = made["id"], made["url"]
            return 201, made
        if body.get("disassociate"):
            self.links[thing["id"], relation].remove(body["id"])
        elif relation == "success_nodes" and self._leads(body["id"], thing["id"]):
            return 400, {"Error": "Cycle detected."}
        elif refusal := self._unprompted(thing, {relation: True}):
            return refusal
        else:
            self.links[thing["id"], relation].append(body["id"])
        return 204, {}

    def _delete(self, kind, thing):
        self.things[kind].remove(thing)
        self.things[NODES] = [node for node in self.things[NODES] if node["workflow_job_template"] != thing["id"]]
        for numbers in self.links.values():
            numbers[:] = [number for number in numbers if number != thing["id"]]
        return 204, {}

    def _leads(self, start, goal):
        return start == goal or any(self._leads(each, goal) for each in self.links[start, "success_nodes"])

    def _unprompted(self, node, fields):
        for name in filter(fields.get, _PROMPTS):
            if not self.get(node["unified_job_template"]).get(f"ask_{_PROMPTS[name]}_on_launch"):
                return 400, {name: ["Field is not configured to prompt on launch."]}
        return None


def _page(found):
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

    do_POST = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass
