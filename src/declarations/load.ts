import { type FieldProblem, Refusal } from "../base/errors.js";
import { ExactNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from "../base/json.js";
import { reportUnusableCheck } from "./check.js";
import type { Document } from "./document.js";
import { readDocuments } from "./documents.js";
import { agentForm, type Provider, readCapability, reportProviderContradictions } from "./forms/capability-form.js";
import { isLocal } from "./forms/endpoint-form.js";
import { read, within } from "./forms/fields.js";
import { readOverlays } from "./forms/overlay-form.js";
import { readPolicy } from "./forms/policy-form.js";
import { nearNames } from "./names.js";
import { formatPath, type Path, type Report } from "./path.js";
import { reportDeadPlaceholders } from "./placeholders.js";
import type { Declaration, LoadedFiles, SourceFile } from "./types.js";

export interface LoadOptions {
  maxDeclarationBytes?: number;
  /** Admits the endpoints that only Link may serve. */
  local?: boolean;
  /** Is told how many characters of the files have been read. */
  onProgress?(read: number): void;
  /** Lets Link take its own sections out of a document. What it returns, if anything, is loaded. */
  takeSections?(document: JsonObject, report: Report): JsonObject | undefined;
}

const DEFAULT_MAX_DECLARATION_BYTES = 256 * 1024;
const MAX_DEPTH = 64;
/** How far YAML aliases may grow a file: in characters, and as a multiple of its size. */
const ALIAS_ALLOWANCE = 4 * 1024 * 1024;
const ALIAS_GROWTH = 20;
const MOST_LISTED = 100;
const MOST_IN_MESSAGE = 10;
/** The forms that are one key, alone in their document. */
const SECTIONS = ["policy", "overlay"] as const;

/** Reads and validates the files whole. Throws an `invalid_declaration` refusal that lists what is wrong. */
export function loadFiles(files: SourceFile[], options: LoadOptions = {}): LoadedFiles {
  const { maxDeclarationBytes = DEFAULT_MAX_DECLARATION_BYTES, local = false } = options;
  const problems: FieldProblem[] = [];
  const offers = new Map<string, Declaration>();
  const loaded: LoadedFiles = { declarations: [] };

  function loadDocument(file: SourceFile, { value, lineOf }: Document): void {
    const report: Report = (path, message, suggestion) => {
      if (problems.length >= MOST_LISTED) throw refusalOf(problems);
      problems.push({
        file: file.name,
        line: lineOf(path),
        field: formatPath(path),
        message,
        ...(suggestion && { suggestion }),
      });
    };

    function loadCapability(item: Json, provider: Provider, path: Path): void {
      const here = within(path, report);
      const bytes = Buffer.byteLength(stringifyJson(item));
      if (bytes > maxDeclarationBytes) {
        here(
          [],
          `is ${bytes} bytes, past the limit of ${maxDeclarationBytes} for one declaration; shorten its texts or schemas`,
        );
        return;
      }
      const form = readCapability(item, provider, here);
      if (!form) return;
      reportDeadPlaceholders(form.offer, here);
      reportUnusableCheck(form.offer, local === true, here);
      const declaration = { ...form, origin: { file: file.name, line: lineOf(path) } };
      const { capability, offer } = declaration;
      if (!local && offer.endpoint && isLocal(offer.endpoint)) {
        here(
          ["endpoint"],
          `is a local ${offer.endpoint.type} endpoint, which only Link serves: run \`reach link --config ${file.name}\``,
        );
      }
      const key = `${capability.name} ${offer.agent ?? capability.name} ${offer.version}`;
      const first = offers.get(key)?.origin;
      if (first)
        here(
          ["name"],
          `"${capability.name}" is already declared at ${first.file}:${first.line}; remove one, or give it another agent or version`,
        );
      else offers.set(key, declaration);
    }

    function loadForm(item: Json, path: Path): void {
      const here = within(path, report);
      const section = SECTIONS.find((key) => isJsonObject(item) && (item[key] !== undefined || resembles(item, key)));
      if (!isJsonObject(item)) {
        here([], 'is not a declaration; write "key: value" lines with name and description, capabilities, or policy');
      } else if (section) {
        const { [section]: content, ...rest } = item;
        for (const key of Object.keys(rest)) {
          if (content === undefined && resembles({ [key]: null }, section)) here([key], "is not a known key", section);
          else here([key], `cannot stand beside \`${section}\`; indent it, or start a new document with ---`);
        }
        if (content === undefined) return;
        if (section === "policy") loaded.policy = readPolicy(content, loaded.policy, within([section], here));
        else loaded.overlays = readOverlays(content, loaded.overlays, within([section], here));
      } else if (item.capabilities !== undefined || resembles(item, "capabilities") || Array.isArray(item.tools)) {
        const provider = read(agentForm, item, here) ?? {};
        reportProviderContradictions(provider, here);
        for (const [at, each] of (Array.isArray(item.capabilities) ? item.capabilities : []).entries()) {
          loadCapability(each, provider, [...path, "capabilities", at]);
        }
      } else {
        loadCapability(item, {}, path);
      }
    }

    if (!isSound(value, ALIAS_ALLOWANCE + file.text.length * ALIAS_GROWTH, report)) return;
    // Editors read it, to find the JSON Schema of the forms.
    if (isJsonObject(value) && typeof value.$schema === "string") delete value.$schema;
    const forms = options.takeSections && isJsonObject(value) ? options.takeSections(value, report) : value;
    if (Array.isArray(forms)) for (const [at, item] of forms.entries()) loadForm(item, [at]);
    else if (forms !== undefined) loadForm(forms, []);
  }

  let readBefore = 0;
  for (const file of files) {
    const before = problems.length;
    const onProgress = (read: number): void => options.onProgress?.(readBefore + read);
    let isEmpty = true;
    for (const document of readDocuments(file, problems, { maxDeclarationBytes, onProgress })) {
      isEmpty = false;
      loadDocument(file, document);
    }
    if (isEmpty && problems.length === before) {
      // An empty file is more often the result of a failed shell redirection than intended, and with --prune it would
      // delete everything.
      problems.push({ file: file.name, line: 1, field: "", message: "is empty; write [] to declare nothing" });
    }
    readBefore += file.text.length;
  }
  if (problems.length > 0) throw refusalOf(problems);
  return { ...loaded, declarations: [...offers.values()] };
}

function resembles(item: object, key: string): boolean {
  return !("description" in item) && (nearNames(key, Object.keys(item), 1)[0]?.similarity ?? 0) >= 0.75;
}

/** Refuses what later steps could not walk safely: endless or exploding aliases, and `__proto__` keys. */
function isSound(root: Json, allowance: number, report: Report): boolean {
  const path: (string | number)[] = [];
  let left = allowance;
  function faultOf(value: Json): string | undefined {
    left -= typeof value === "string" ? value.length + 8 : 8;
    if (left < 0) return "grows too large through its YAML aliases";
    if (path.length > MAX_DEPTH) return `is nested more than ${MAX_DEPTH} deep`;
    if (typeof value !== "object" || value === null || value instanceof ExactNumber) return undefined;
    for (const [step, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      path.push(step);
      const fault = step === "__proto__" ? "is a reserved key; choose another" : faultOf(child);
      if (fault) return fault;
      path.pop();
    }
    return undefined;
  }
  const fault = faultOf(root);
  if (fault) report(path.slice(0, 8), fault);
  return fault === undefined;
}

/** One line for a problem: `tools.yaml:4: timeout is not a known key (did you mean timeout_ms?)`. */
export function describeProblem({ file, line, field, message, suggestion }: FieldProblem): string {
  const place = file === undefined ? "" : `${file}:${line}: `;
  return `${place}${field ? `${field} ` : ""}${message}${suggestion ? ` (did you mean ${suggestion}?)` : ""}`;
}

function refusalOf(found: FieldProblem[]): Refusal {
  const problems = found.slice(0, MOST_LISTED);
  const lines = problems.slice(0, MOST_IN_MESSAGE).map(describeProblem);
  const rest = problems.length - lines.length;
  if (rest > 0) lines.push(`and ${problems.length === MOST_LISTED ? "at least " : ""}${rest} more`);
  return new Refusal("invalid_declaration", lines.join("\n"), { fields: problems });
}
