import { hash } from "node:crypto";
import { canonicalJson, type Json } from "../../base/json.js";
import type { Declaration } from "../types.js";

/** Stands for all that an MCP server says of a tool. While a declaration still has its import's digest, it is unedited. */
export function toolDigest({ capability, offer }: Pick<Declaration, "capability" | "offer">): string {
  const { title = null, description, effect } = capability;
  const { inputSchema = null, outputSchema = null, idempotent } = offer;
  const values: Json = [title, description, effect, inputSchema, outputSchema, idempotent];
  return `sha256-${hash("sha256", canonicalJson(values)).slice(0, 16)}`;
}
