import { readFile } from "node:fs/promises";
import type { Command } from "commander";
import type { JSONWebKeySet } from "jose";
import { messageOf, UserError } from "../../base/errors.js";
import { RECEIPT_KEYS_PATH, type ReceiptClaims } from "../../base/signed-receipt.js";
import { readSourceFiles } from "../../declarations/read.js";
import { UnreachableError } from "../../sdk/errors.js";
import { type ReceiptCheck, verifyReceipt } from "../../sdk/signed-receipt.js";
import { addClientCommand, type ClientFlags, connect, findTarget } from "../connect.js";
import { findCall } from "../find-call.js";
import { notEmpty, readJson, readParams } from "../flags.js";
import { print, printJson } from "../output.js";
import { printFacts } from "../table.js";

interface VerifyFlags extends ClientFlags {
  keys?: string;
  peerKeys?: string;
  params?: string;
  result?: string;
}

const COMPACT_JWS = /^eyJ[\w-]+\.[\w-]+\.[\w-]*$/;

export function addSignCommand(calls: Command): void {
  addClientCommand(calls, "sign", "print the signed receipt of a call that has ended", [
    "reach calls sign refund-SO100001 > receipt.jws",
  ])
    .argument("<id>", "a request id or a call id", notEmpty)
    .action(async (id: string, _flags, command: Command) => {
      const flags: ClientFlags = command.optsWithGlobals();
      const reach = connect(flags);
      const signed = await reach.getSignedReceipt({ callId: (await findCall(reach, id)) ?? id });
      if (flags.json) printJson({ signed_receipt: signed });
      else print(signed);
    });
}

export function addVerifyCommand(program: Command): void {
  addClientCommand(program, "verify", "check a signed receipt, and say what it proves", [
    "reach verify receipt.jws --keys receipt-keys.json",
    "reach verify receipt.jws --keys receipt-keys.json --result @result.json --json",
  ])
    .argument("<receipt>", "a file, - for standard input, or the signed receipt itself", notEmpty)
    .option("--keys <file>", `a saved ${RECEIPT_KEYS_PATH}; without it, your server is asked for its keys`, notEmpty)
    .option("--params <json>", "check that the call had these params, as JSON or @FILE", notEmpty)
    .option("--result <json>", "check that the call had this result, as JSON or @FILE", notEmpty)
    .option("--peer-keys <file>", "a peer's keys: check the receipt that a federated call carries too", notEmpty)
    .action(verify);
}

async function verify(source: string, flags: VerifyFlags): Promise<void> {
  const signed = await readSigned(source);
  const check: ReceiptCheck = { keys: flags.keys ? await readKeys("--keys", flags.keys) : await fetchKeys(flags) };
  if (flags.params) check.params = await readParams(flags);
  if (flags.result) check.result = await readJson("--result", flags.result);
  if (flags.peerKeys) check.peerKeys = await readKeys("--peer-keys", flags.peerKeys);
  const { claims, peerClaims } = await verifyReceipt(signed, check);
  if (flags.json) return printJson({ ...claims, peer_claims: peerClaims });
  const hashText = (part: "params" | "result"): string | undefined =>
    claims.payload_erased
      ? "erased"
      : claims[`${part}_sha256`] && `${claims[`${part}_sha256`]} (${part in check ? "matches" : "not checked"})`;
  printFacts({
    signature: "valid",
    tenant: claims.tenant,
    network: claims.network,
    "request id": claims.request_id,
    "call id": claims.call_id,
    capability: claims.tool_id,
    caller: claims.caller,
    provider: claims.provider,
    status: claims.status,
    error: claims.error_reason,
    "may have run": claims.status === "success" ? "" : claims.may_have_run ? "yes" : "no",
    approval: claims.approval_id,
    cost: claims.cost,
    accepted: claims.accepted_at,
    ended: claims.ended_at,
    signed: `${new Date(claims.iat * 1000).toISOString()} for ${claims.reader}`,
    params: hashText("params"),
    result: hashText("result"),
    masked: claims.masked?.map(({ kind, count }) => `${count} ${kind}`).join(", "),
    peer: claims.peer && `${claims.peer}: ${peerText(claims, peerClaims)}`,
  });
}

function peerText({ peer_receipt_missing: missing }: ReceiptClaims, theirs: ReceiptClaims | undefined): string {
  if (!theirs) return missing ? `it gave no receipt (${missing})` : "its receipt was not checked; give --peer-keys";
  const hashed = (["params", "result"] as const).filter((part) => theirs[`${part}_sha256`]);
  return `valid signature, ${theirs.tool_id} ended as ${theirs.status}, hashes: ${hashed.join(", ") || "none"}`;
}

/** Takes what `reach calls sign` prints, with or without --json, and what REST answers. */
async function readSigned(source: string): Promise<string> {
  if (COMPACT_JWS.test(source)) return source;
  const [file] = await readSourceFiles([source]);
  // Mail and editors break long lines.
  const text = file?.text.replace(/\s+/g, "") ?? "";
  const signed = /^\{"signed_?[rR]eceipt":"(.*)"\}$/.exec(text)?.[1] ?? text;
  if (COMPACT_JWS.test(signed)) return signed;
  throw new UserError(
    `${file?.name} does not hold one signed receipt and nothing else. \`reach calls sign ID\` gives one.`,
  );
}

async function readKeys(flag: string, path: string): Promise<JSONWebKeySet> {
  return (await readJson(flag, `@${path}`)) as unknown as JSONWebKeySet;
}

async function fetchKeys(flags: ClientFlags): Promise<JSONWebKeySet> {
  const { url, caFile } = findTarget(flags);
  const { Agent, request } = await import("../../base/undici.js");
  const address = url.replace(/\/$/, "") + RECEIPT_KEYS_PATH;
  const dispatcher = new Agent({ connect: { ca: caFile ? await readFile(caFile) : undefined } });
  try {
    const { statusCode, body } = await request(address, { dispatcher, signal: AbortSignal.timeout(10_000) });
    if (statusCode !== 200) throw new Error(`it answered ${statusCode}`);
    return (await body.json()) as JSONWebKeySet;
  } catch (cause) {
    throw new UnreachableError(`Cannot read ${address}: ${messageOf(cause)}. Give a saved copy with --keys.`, {
      cause,
    });
  } finally {
    await dispatcher.destroy();
  }
}
