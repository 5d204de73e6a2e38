import { randomUUID } from "node:crypto";
import { CLIENT_CAPABILITIES_META_KEY } from "@modelcontextprotocol/server";
import { TASKS_EXTENSION_ID } from "@modelcontextprotocol/server/ext/tasks";
import { isJsonObject, type JsonObject } from "../../base/json.js";
import { header } from "../http.js";
import { SESSION_HEADER } from "./cancellation.js";
import type { McpExchange } from "./exchange.js";

/** Whether a client can show a form, can open a URL, and follows tasks. */
export type ClientAbilities = Record<"form" | "url" | "tasks", boolean>;

const objectIn = (value: unknown): JsonObject => (isJsonObject(value) ? value : {});

export function abilitiesOf(capabilities: unknown): ClientAbilities {
  const { elicitation, extensions } = objectIn(capabilities);
  const { form, url } = objectIn(elicitation);
  return {
    // An elicitation that names no mode means forms.
    form: isJsonObject(elicitation) && (form !== undefined || url === undefined),
    url: url !== undefined,
    tasks: TASKS_EXTENSION_ID in objectIn(extensions),
  };
}

/** A client of the older revision says what it can do only once. Its session's id carries that to any replica. */
export function newSessionId(initializeParams: unknown): string {
  const { form, url } = abilitiesOf(objectIn(initializeParams).capabilities);
  return randomUUID() + (form ? ".form" : "") + (url ? ".url" : "");
}

export function clientOf(
  { request }: McpExchange,
  params: { _meta?: unknown },
  era: "legacy" | "modern",
): ClientAbilities {
  if (era === "modern") return abilitiesOf(objectIn(params._meta)[CLIENT_CAPABILITIES_META_KEY]);
  const session = header(request, SESSION_HEADER) ?? "";
  return { form: session.includes(".form"), url: session.includes(".url"), tasks: false };
}
