import { isIP } from "node:net";
import { z } from "zod";
import { kindOf, targetOf } from "../adapters/addresses.js";
import type { StdioCommand } from "./adapters/stdio-types.js";
import type { LocalHttp } from "./local-http.js";
import type { Upstream } from "./upstream.js";

/** Recognises the Reach that Link serves, whose tools Link would otherwise offer back to it without end. */
export interface OwnReach {
  /** By the address alone. */
  isAt(url: string): boolean;
  /** For a server that has answered under this name, through whatever program or proxy. Rejects if it cannot tell. */
  isBehind(command: StdioCommand, serverName: string | undefined): Promise<boolean>;
}

const REACH_SERVER_NAME = "agent-reach";
const KEYS_PATH = "/.well-known/jwks.json";
const ASK_MS = 5000;

const keySet = z.object({ keys: z.array(z.object({ kid: z.string() })).min(1) });

export function recogniseOwnReach(ownUrl: string, upstream: Upstream, http: LocalHttp): OwnReach {
  async function hasOwnKeys(url: string): Promise<boolean> {
    const { origin, pathname } = new URL(url);
    const [own, other] = await Promise.all([
      upstream.send({ method: "GET", path: KEYS_PATH, timeoutMs: ASK_MS }),
      http.read(origin + pathname.replace(/(\/mcp)?\/?$/, KEYS_PATH), AbortSignal.timeout(ASK_MS)),
    ]);
    const ownIds = keyIds("body" in own ? own.body : undefined);
    return keyIds(other).some((id) => ownIds.includes(id));
  }

  const isAt = (url: string): boolean => placeOf(url) === placeOf(ownUrl);
  return {
    isAt,
    async isBehind({ url, argv = [], filledEnv }, serverName) {
      if (serverName !== REACH_SERVER_NAME) return false;
      const address = [url, filledEnv?.REACH_URL, ...argv].find((one) => one && /^https?:\/\//i.test(one));
      // With no address, `reach mcp` talks to the server on this machine.
      return !address || isAt(address) || hasOwnKeys(address);
    },
  };
}

function keyIds(text = ""): string[] {
  try {
    return keySet.parse(JSON.parse(text)).keys.map(({ kid }) => kid);
  } catch {
    throw new Error(`it is a Reach, and ${KEYS_PATH} does not tell whether it is the one that this Link serves`);
  }
}

function placeOf(url: string): string {
  const { host = "", port } = targetOf(url) ?? {};
  const isHere = ["localhost", "0.0.0.0"].includes(host) || (isIP(host) !== 0 && kindOf(host) === "loopback");
  return `${isHere ? "localhost" : host}:${port}`;
}
