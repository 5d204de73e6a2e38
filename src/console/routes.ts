import { existsSync, readdirSync, readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { createRequire } from "node:module";
import { extname, join } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { Route } from "../api/admission/admit.js";
import { header } from "../api/http.js";
import { Refusal } from "../base/errors.js";

const FOLDER = join(createRequire(import.meta.url).resolve("#built/cli/main.js"), "../../../console");

const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

/** The page shows what other agents wrote, and holds a token: it may run, load and contact nothing but this server. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

/** Serves the built console. Its pages are told apart by the URL's fragment, so they take no path from the API. */
export function consoleRoutes(): Route[] {
  if (!existsSync(join(FOLDER, "index.html"))) {
    const handle = (): never => {
      throw new Refusal("not_found", "The console has not been built. Run `npm run build`, and start Reach again.");
    };
    return [{ method: "GET", path: "/", kind: "anonymous", handle }];
  }
  return [
    fileRoute("/", "index.html", "no-cache"),
    // An asset's name holds a hash of its content.
    ...readdirSync(join(FOLDER, "assets")).map((name) =>
      fileRoute(`/assets/${name}`, join("assets", name), "public, max-age=31536000, immutable"),
    ),
  ];
}

/** Read at start, so that an upgrade under a running server cannot mix two versions. */
function fileRoute(path: string, file: string, cacheControl: string): Route {
  const plain = readFileSync(join(FOLDER, file));
  let zipping: Promise<Buffer> | undefined;
  return {
    method: "GET",
    path,
    kind: "anonymous",
    async handle(request, response) {
      const zipped = /\bgzip\b/.test(header(request, "accept-encoding") ?? "");
      if (zipped) zipping ??= promisify(gzip)(plain);
      const body = zipped ? await (zipping as Promise<Buffer>) : plain;
      (response as ServerResponse)
        .writeHead(200, {
          "content-type": TYPES[extname(file)] ?? "application/octet-stream",
          "content-length": body.length,
          ...(zipped && { "content-encoding": "gzip" }),
          vary: "accept-encoding",
          "cache-control": cacheControl,
          "content-security-policy": POLICY,
          "x-content-type-options": "nosniff",
          "referrer-policy": "no-referrer",
        })
        .end(body);
    },
  };
}
