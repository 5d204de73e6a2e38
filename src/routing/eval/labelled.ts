import { z } from "zod";
import { messageOf, UserError } from "../../base/errors.js";
import { isJsonObject, type JsonObject, parseJson } from "../../base/json.js";
import { loadFiles } from "../../declarations/load.js";
import { nearNames } from "../../declarations/names.js";
import { createParamsChecker, type ParamsChecker } from "../../declarations/params.js";
import { readSourceFiles } from "../../declarations/read.js";
import { Overlays } from "../../registry/overlays.js";
import type { Fit, Routable, RouteQuery } from "../types.js";

const queryForm = z.strictObject({
  intent: z.string().trim().min(1),
  params: z.custom<JsonObject>(isJsonObject, "expected an object").nullish(),
  domain: z.string().optional(),
  tags: z.array(z.string()).optional(),
  expect: z.union([z.array(z.string()), z.string().transform((name) => [name])], {
    error: "expected a list of capability names, or [] for a query that must not run",
  }),
});

const writtenForm = z.strictObject({ name: z.string(), examples: z.array(z.string()) });

export type LabelledQuery = z.infer<typeof queryForm>;

export interface LabelledSet {
  capabilities: Routable[];
  queries: LabelledQuery[];
  /** What a server would ask its router, for a caller that may call everything. */
  toRouteQuery(query: LabelledQuery): RouteQuery;
}

export const EVAL_TENANT = "eval";

export async function readLabelledSet(capabilitiesPath: string, queriesPath: string): Promise<LabelledSet> {
  const { declarations, policy, overlays } = loadFiles(await readSourceFiles([capabilitiesPath]));
  const overlaid = new Overlays(overlays);
  const known = new Map<string, { routable: Routable; checkers: ParamsChecker[] }>();
  for (const { capability, offer } of declarations.map((one) => overlaid.over(one))) {
    const one = known.get(capability.name) ?? { routable: { ...capability, inputSchemas: [] }, checkers: [] };
    known.set(capability.name, one);
    if (offer.inputSchema) one.routable.inputSchemas.push(offer.inputSchema);
    one.checkers.push(createParamsChecker(offer, policy?.aliases ?? {}));
  }
  const capabilities = [...known.values()].map(({ routable }) => routable);
  const queries = await readQueries(queriesPath, capabilities);

  function fit(capability: string, params: JsonObject): Fit {
    const fits = (known.get(capability)?.checkers ?? []).map((checker) => {
      const { problems, forbidden, used, unused, missing } = checker.check(params);
      return { valid: problems.length + forbidden.length === 0, used, unused: unused.length, missing };
    });
    return fits.sort((a, b) => Number(b.valid) - Number(a.valid) || b.used - a.used)[0] as Fit;
  }

  return {
    capabilities,
    queries,
    toRouteQuery({ intent, domain, tags, params }) {
      const names = Object.keys(params ?? {});
      return {
        tenant: EVAL_TENANT,
        intent,
        domain,
        tags,
        exclusions: policy?.exclusions ?? [],
        mayCall: () => true,
        params: params && names.length > 0 ? { names, fit: (capability) => fit(capability, params) } : undefined,
        limit: 5,
      };
    },
  };
}

export async function readQueries(path: string, capabilities: Routable[]): Promise<LabelledQuery[]> {
  const sample = '{"intent": "…", "expect": ["…"]}';
  const queries = await readLines(path, queryForm, sample, capabilities, ({ expect }) => ["expect names", expect]);
  if (queries.length === 0) throw new UserError(`${path} holds no queries.`);
  return queries;
}

/** The capabilities, with a file's examples added to their written ones. */
export async function withWrittenExamples(capabilities: Routable[], path: string): Promise<Routable[]> {
  const sample = '{"name": "…", "examples": ["…"]}';
  const lines = await readLines(path, writtenForm, sample, capabilities, ({ name }) => ["name is", [name]]);
  if (lines.length === 0) throw new UserError(`${path} holds no examples.`);
  const written = new Map(capabilities.map(({ name, writtenExamples = [] }) => [name, writtenExamples]));
  for (const { name, examples } of lines) written.set(name, [...(written.get(name) ?? []), ...examples]);
  return capabilities.map((capability) => ({
    ...capability,
    writtenExamples: [...new Set(written.get(capability.name))],
  }));
}

/** `namesIn` gives the capabilities that a line refers to, after the words that an error about them opens with. */
async function readLines<T>(
  path: string,
  form: z.ZodType<T>,
  sample: string,
  capabilities: Routable[],
  namesIn: (line: T) => [opening: string, names: string[]],
): Promise<T[]> {
  const declared = new Set(capabilities.map(({ name }) => name));
  return (await readSourceFiles([path])).flatMap((file) =>
    file.text.split(/\r\n?|\n/).flatMap((line, index) => {
      if (!line.trim()) return [];
      const fault = (message: string): UserError => new UserError(`${file.name}:${index + 1}: ${message}`);
      let value: unknown;
      try {
        value = parseJson(line);
      } catch (error) {
        throw fault(`each line must be one JSON object, as in ${sample} (${messageOf(error)})`);
      }
      const { data, error } = form.safeParse(value);
      if (error) throw fault(error.issues.map(({ path, message }) => [...path, message].join(": ")).join("; "));
      const [opening, names] = namesIn(data);
      const unknown = names.find((name) => !declared.has(name));
      if (unknown === undefined) return [data];
      const [near] = nearNames(unknown, declared, 1);
      throw fault(`${opening} ${unknown}, which is not declared${near ? ` (did you mean ${near.name}?)` : ""}`);
    }),
  );
}
