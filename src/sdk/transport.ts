import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import type { Interceptor, Transport } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { messageOf } from "../base/errors.js";
import { ReachError } from "./errors.js";

const CONNECT_TIMEOUT_MS = 5_000;
const IDLE_TIMEOUT_MS = 30_000;

/** A token, or a function that gives the current one. */
export type TokenSource = string | (() => string | Promise<string>);

export interface TransportSettings {
  url: string;
  token?: TokenSource;
  tenant?: string;
  caFile?: string;
}

const connectErrors = new WeakSet<Error>();

/** The socket's error, if a request failed before its connection was made and so provably never left. */
export function connectErrorOf(error: unknown): NodeJS.ErrnoException | undefined {
  if (!(error instanceof Error)) return undefined;
  return connectErrors.has(error) ? error : connectErrorOf(error.cause);
}

/** Connect's binary protocol over HTTP/1.1, which every proxy passes. Idle sockets do not keep the process alive. */
export function createTransport({ url, token, tenant, caFile }: TransportSettings): Transport {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw misconfigured(`"${url}" is not the address of a server; it should look like http://127.0.0.1:7400`);
  }
  const identify: Interceptor = (next) => async (request) => {
    const secret = await readToken(token);
    if (secret === "") throw misconfigured("The token is empty; check the command or the file that it came from");
    if (secret) request.header.set("authorization", `Bearer ${headerValue("token", secret)}`);
    if (tenant) request.header.set("reach-tenant", headerValue("tenant", tenant));
    return next(request);
  };
  const agent = createAgent(new URL(url).protocol === "https:", caFile);
  return createConnectTransport({ baseUrl: url, httpVersion: "1.1", nodeOptions: { agent }, interceptors: [identify] });
}

function createAgent(secure: boolean, caFile: string | undefined): http.Agent {
  const options = { keepAlive: true, keepAliveMsecs: 15_000, timeout: IDLE_TIMEOUT_MS };
  const agent = secure ? new https.Agent({ ...options, ca: caFile && readCa(caFile) }) : new http.Agent(options);
  const connect = agent.createConnection.bind(agent);
  agent.createConnection = (...args) => {
    const socket = connect(...args) as Socket;
    const timer = setTimeout(() => socket.destroy(new Error("no connection after 5 s")), CONNECT_TIMEOUT_MS).unref();
    const mark = (error: Error): void => void connectErrors.add(error);
    socket.once("error", mark).once("close", () => clearTimeout(timer));
    return socket.once(secure ? "secureConnect" : "connect", () => {
      clearTimeout(timer);
      socket.off("error", mark);
    });
  };
  return agent;
}

async function readToken(token: TokenSource | undefined): Promise<string | undefined> {
  try {
    return (typeof token === "function" ? await token() : token)?.trim();
  } catch (error) {
    throw misconfigured(`Cannot get the token: ${messageOf(error)}`);
  }
}

function readCa(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw misconfigured(`Cannot read the CA file: ${messageOf(error)}`);
  }
}

function headerValue(name: string, value: string): string {
  if (/^[!-~]+$/.test(value)) return value;
  throw misconfigured(`The ${name} holds a space or a character outside ASCII; check how it was copied`);
}

function misconfigured(message: string): ReachError {
  return new ReachError("invalid_settings", message);
}
