import { type Duration, durationFromMs } from "@bufbuild/protobuf/wkt";
import { type Command, InvalidArgumentError } from "commander";
import { messageOf, UserError } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson, parseStrictJson } from "../base/json.js";
import { readSourceFiles } from "../declarations/read.js";
import { parseDuration } from "../sdk/arguments.js";
import { RefusedError } from "../sdk/errors.js";

export function repeated(value: string, values: string[] = []): string[] {
  return [...values, value];
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

export function port(text: string): number {
  if (wholeNumber(text) > 65_535) throw new InvalidArgumentError("A port is at most 65535.");
  return Number(text);
}

/** An empty value is usually an unset shell variable, and would widen what the command acts on. */
export function notEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("It must not be empty.");
  return text;
}

export function milliseconds(text: string): number {
  const parsed = parseDuration(text);
  if (parsed === undefined)
    throw new InvalidArgumentError("Expected a duration with its unit, such as 90s, 2h or 30d.");
  return parsed;
}

export function duration(text: string): Duration {
  return durationFromMs(milliseconds(text));
}

/** Reads JSON given as text, as `@FILE`, or as `-` for standard input. */
export async function readJson(flag: string, source: string): Promise<Json> {
  const isFile = source === "-" || source.startsWith("@");
  const [file] = isFile ? await readSourceFiles([source.replace(/^@/, "")]) : [];
  return parseFlag(flag, file?.text ?? source);
}

function parseFlag(flag: string, text: string): Json {
  try {
    return parseStrictJson(text);
  } catch (error) {
    throw new UserError(`${flag} is not JSON: ${messageOf(error).replace(/\s+/g, " ")}`);
  }
}

export interface ParamFlags {
  params?: string;
  param?: string[];
}

export function withParamFlags(command: Command): Command {
  return command
    .option("--params <json>", "the params as a JSON object, as @FILE, or as - for standard input")
    .option("-p, --param <pair>", "one param: NAME=TEXT, or NAME:=JSON for other types; repeatable", repeated);
}

export async function readParams(
  { params, param = [] }: ParamFlags,
  flag = "--params",
): Promise<JsonObject | undefined> {
  if (params === undefined && param.length === 0) return undefined;
  const base = params === undefined ? {} : await readJson(flag, params);
  if (!isJsonObject(base)) throw new UserError(`${flag} must be a JSON object, such as {"sku": "TEA-01"}`);
  const pairs = param.map((pair): [string, Json] => {
    const [, name, operator, value = ""] = /^([^=]+?)(:?=)(.*)$/s.exec(pair) ?? [];
    if (name === undefined) throw new UserError(`Write --param as NAME=TEXT or NAME:=JSON, not ${pair}`);
    return [name, operator === "=" ? value : parseFlag(`--param ${name}`, value)];
  });
  const [repeated] = pairs.find(([name], at) => pairs.findIndex(([other]) => other === name) < at) ?? [];
  if (repeated !== undefined)
    throw new UserError(`--param ${repeated} is given twice. Give it once; a list is ${repeated}:='["a", "b"]'.`);
  return { ...base, ...Object.fromEntries(pairs) };
}

/** Rethrows the error. Where it refuses the type of a NAME=TEXT that is JSON too, it then suggests NAME:=JSON. */
export function suggestTypedParams(error: unknown, { param = [] }: ParamFlags): never {
  for (const problem of error instanceof RefusedError ? error.fields : []) {
    const text = param.findLast((pair) => pair.startsWith(`${problem.field}=`))?.slice(problem.field.length + 1);
    if (text === undefined || !problem.message.startsWith("must be of type") || !isJsonText(text)) continue;
    problem.suggestion = `-p ${problem.field}:=${/^[\w.+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`}`;
  }
  throw error;
}

function isJsonText(text: string): boolean {
  try {
    return typeof parseJson(text) !== "string";
  } catch {
    return false;
  }
}

export interface TargetFlags extends ParamFlags {
  capability?: string;
  domain?: string;
  tag?: string[];
}

/** The flags with which `route`, `invoke` and `dispatch` say what is needed. */
export function withTargetFlags(command: Command): Command {
  command
    .argument("[intent...]", "what is needed, in Chinese or English")
    .option("-c, --capability <name>", "name the capability, and skip the search", notEmpty);
  return withParamFlags(command)
    .option("--domain <domain>", "search only this domain")
    .option("--tag <tag>", "search only capabilities with this tag; repeatable", repeated);
}

export interface Target {
  intent: string;
  capability?: string;
  params?: JsonObject;
  domain?: string;
  tags?: string[];
}

export async function readTarget(words: string[], flags: TargetFlags, command: Command): Promise<Target> {
  const { capability, domain, tag } = flags;
  if (words.length === 0 && !capability) command.error("error: give an intent, or name a capability with --capability");
  return { intent: words.join(" "), capability, params: await readParams(flags), domain, tags: tag };
}
