import { hash } from "node:crypto";
import { type DescMessage, type MessageShape, toJsonString } from "@bufbuild/protobuf";
import type { Principal } from "../access/principal.js";
import { badPageToken } from "./requests.js";

// A position is valid only in the listing that gave it. With other filters it would silently skip rows. So a page token
// holds the position and a checksum of the position and the filters. The checksum only catches mistakes, and gives no
// rights.

export function toPageToken(listing: unknown[], position: string): string {
  return position && `${position}.${hash("sha256", JSON.stringify([listing, position]), "hex").slice(0, 12)}`;
}

/** Empty for the first page. */
export function toPosition(listing: unknown[], token: string): string {
  const position = token.slice(0, Math.max(0, token.lastIndexOf(".")));
  if (toPageToken(listing, position) !== token) throw badPageToken();
  return position;
}

/** Runs a listing that reads and writes bare positions. All fields of its request but `page_size` are its filters. */
export async function withPageTokens<Schema extends DescMessage, Answer extends { nextPageToken?: string }>(
  schema: Schema,
  request: MessageShape<Schema>,
  { tenant, agent }: Principal,
  list: (request: MessageShape<Schema>) => Answer | Promise<Answer>,
): Promise<Answer> {
  const listing = [schema.typeName, tenant, agent, toJsonString(schema, { ...request, pageToken: "", pageSize: 0 })];
  const { pageToken = "" } = request as { pageToken?: string };
  const answer = await list({ ...request, pageToken: toPosition(listing, pageToken) });
  return { ...answer, nextPageToken: toPageToken(listing, answer.nextPageToken ?? "") };
}
