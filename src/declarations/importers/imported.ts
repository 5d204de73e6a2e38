import { Refusal } from "../../base/errors.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../base/json.js";
import { fixName } from "../forms/capability-form.js";
import { CONTROLS } from "../forms/fields.js";
import { describeProblem, loadFiles } from "../load.js";
import type { Declaration } from "../types.js";

export interface ImportOptions {
  /** Put before each name, with a dot unless it ends in punctuation of its own. */
  prefix?: string;
  agent?: string;
  version?: string;
  weight?: string;
  /** Chooses what to import; all when absent. */
  select?(items: SourceItem[]): SourceItem[];
}

/** An operation, tool or skill, as far as it is known before it is converted. */
export interface SourceItem {
  label: string;
  /** The capability's name, where it is not the form's after the prefix. */
  name?: string;
  /** Whatever it may be asked for by. */
  names: string[];
  tags?: string[];
  method?: string;
  path?: string;
  toForm(): ToolForm;
}

export interface Imported {
  declarations: Omit<Declaration, "origin">[];
  /** What could not be imported. One such item never stops the rest. */
  skipped: { name: string; reason: string }[];
  /** What the user should know before applying. */
  notes: string[];
  /** By capability, the credential that it needs and was not given. */
  needs: Map<string, string>;
}

/** Why one operation, tool or skill cannot be imported. */
export class UnimportableError extends Error {}

/** The tool form, where `name` is still as the source spells it. */
export type ToolForm = { name: string; needs?: string } & Record<string, unknown>;

/** Passes each item through the loader, so that all that is imported can be applied. */
export function importEach(items: SourceItem[], options: ImportOptions): Imported {
  const imported: Imported = { declarations: [], skipped: [], notes: [], needs: new Map() };
  const labels = new Map<string, string>();
  const { agent, version, weight } = options;
  const prefix = prefixOf(options);
  const named = items.map((item) => {
    const given = item.name ? [item.name] : item.names.map((name) => prefix + (fixName(name) ?? name));
    return { ...item, names: [...given, ...item.names] };
  });
  for (const { label, name: given, toForm } of options.select?.(named) ?? named) {
    try {
      const { needs, ...form } = toForm();
      const name = given ?? prefix + (fixName(form.name) ?? form.name);
      if (labels.has(name)) throw new UnimportableError(`its name ${name} is taken by ${labels.get(name)}`);
      const text = stringifyJson({ ...form, name, agent, version, weight });
      const { origin: _, ...declaration } = loadFiles([{ name: "imported.json", text }], { local: true })
        .declarations[0] as Declaration;
      imported.declarations.push(declaration);
      labels.set(name, label);
      if (needs) imported.needs.set(name, needs);
    } catch (error) {
      imported.skipped.push({ name: label, reason: reasonOf(error) });
    }
  }
  return imported;
}

export function prefixOf({ prefix = "" }: ImportOptions): string {
  return prefix.replace(/[\p{L}\p{N}]$/u, "$&.");
}

function reasonOf(error: unknown): string {
  if (error instanceof UnimportableError) return error.message;
  if (error instanceof RangeError) return "its schemas are nested too deeply";
  // Such as a default value that contains itself through a $ref.
  if (error instanceof TypeError) return `it is malformed: ${error.message.split("\n")[0]}`;
  if (!(error instanceof Refusal)) throw error;
  const problems = (error.details.fields ?? []).slice(0, 3);
  return problems.map((problem) => describeProblem({ ...problem, file: undefined })).join("; ");
}

/** The text in a field of someone else's document, if it holds any. */
export function textIn(value: Json | undefined): string | undefined {
  return (typeof value === "string" && value.replace(CONTROLS, "").trim()) || undefined;
}

export function listIn(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function textsIn(value: Json | undefined): string[] {
  return listIn(value).flatMap((item) => textIn(item) ?? []);
}

export function objectIn(value: Json | undefined): JsonObject {
  return isJsonObject(value) ? value : {};
}
