"""The few REST methods of Qdrant that Reach uses, over Qdrant's own engine (qdrant-edge-py).

Bodies are validated with Qdrant's own models. Routing, the API key and strict mode's restrictions are imitated here.
Usage: qdrant-front.py PORT FOLDER API_KEY
"""

import json
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import qdrant_edge as edge
from qdrant_client.http import models

PORT, FOLDER, API_KEY = int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
STRICT_LIMIT = 100
shards = {path.name: edge.EdgeShard.load(str(path)) for path in FOLDER.iterdir()}
lock = threading.Lock()


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def engine_filter(shard, given):
    def condition(part):
        if isinstance(part, models.HasIdCondition):
            return edge.HasIdCondition(set(part.has_id))
        if part.key not in shard.info().payload_schema:
            raise Refused(400, f"Index required but not found for {part.key}")
        return edge.FieldCondition(part.key, match=edge.MatchValue(part.match.value))

    return given and edge.Filter(must=[condition(part) for part in given.must])


def create(name, body):
    vectors = models.CreateCollection.model_validate(body).vectors
    if name in shards:
        raise Refused(409, f"Collection `{name}` already exists!")
    params = edge.EdgeVectorParams(vectors.size, getattr(edge.Distance, vectors.distance.value), vectors.on_disk)
    (FOLDER / name).mkdir()
    shards[name] = edge.EdgeShard.create(str(FOLDER / name), edge.EdgeConfig(vectors=params))
    return True


def scroll(shard, body):
    asked = models.ScrollRequest.model_validate(body)
    if (asked.limit or 10) > STRICT_LIMIT:
        raise Refused(400, "Limit exceeded")
    records, offset = shard.scroll(
        edge.ScrollRequest(
            asked.offset, asked.limit, engine_filter(shard, asked.filter), asked.with_payload, asked.with_vector
        )
    )
    points = [{"id": str(r.id), "payload": r.payload, "vector": r.vector} for r in records]
    return {"points": points, "next_page_offset": offset and str(offset)}


def update_of(shard, route, body):
    if route == "PUT index":
        asked = models.CreateFieldIndex.model_validate(body)
        return edge.UpdateOperation.create_field_index(
            asked.field_name, edge.KeywordIndexParams(asked.field_schema.is_tenant)
        )
    if route == "PUT points":
        points = models.PointsList.model_validate(body).points
        if len(points) > STRICT_LIMIT:
            raise Refused(400, "Limit exceeded")
        return edge.UpdateOperation.upsert_points([edge.Point(p.id, p.vector, p.payload) for p in points])
    if route == "POST points/delete":
        given = models.FilterSelector.model_validate(body).filter
        return edge.UpdateOperation.delete_points_by_filter(engine_filter(shard, given))
    raise Refused(501, f"This front lacks {route}")


def serve(method, url, body):
    if url.path == "/collections":
        return {"collections": [{"name": name} for name in shards]}
    _, _, name, *rest = url.path.split("/")
    route = f"{method} {'/'.join(rest)}".strip()
    if route == "GET exists":
        return {"exists": name in shards}
    if route == "PUT":
        return create(name, body)
    if name not in shards:
        raise Refused(404, f"Collection `{name}` doesn't exist!")
    shard = shards[name]
    if route == "DELETE":
        shards.pop(name).close()
        shutil.rmtree(FOLDER / name)
        return True
    if route == "POST points/scroll":
        return scroll(shard, body)
    if "wait=true" not in url.query:
        raise Refused(501, "Without wait=true a real server answers before the change shows")
    shard.update(update_of(shard, route, body))
    shard.flush()
    return {"operation_id": 0, "status": "completed"}


class Front(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            if self.headers.get("api-key", "") != API_KEY:
                raise Refused(401, "Invalid api-key")
            with lock:
                result = serve(self.command, urlsplit(self.path), json.loads(body or "{}"))
            status, reply = 200, {"status": "ok", "result": result}
        except Exception as error:  # noqa: BLE001 - the engine raises plain exceptions for bad input
            status, reply = getattr(error, "status", 400), {"status": {"error": str(error)}}
        text = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PUT = do_POST = do_DELETE = answer


ThreadingHTTPServer(("127.0.0.1", PORT), Front).serve_forever()
