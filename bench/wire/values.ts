import { createHash } from "node:crypto";
import fc from "fast-check";
import { isFileSchema, lineageOf, type Node } from "./source.js";

/**
 * `least` gives only what is required, `most` every param and some of what lies inside, `examples` the same with the
 * document's examples, and `empty` an empty list or a null wherever one is allowed.
 */
export type Manner = "least" | "most" | "examples" | "empty";

export interface Recipe {
  manner: Manner;
  /** Picks among the alternatives and subtypes of the outermost value. */
  round: number;
  seed: string;
  schemas: Record<string, Node>;
  fits(schema: Node, value: unknown): boolean;
}

/** Where a value travels, which limits what it may be. */
export type Carrier = "json" | "form" | "multipart" | "plain";

export class Upload {
  readonly base64: string;
  readonly filename = "résumé 1.bin";
  constructor(seed: number) {
    this.base64 = Buffer.from([0, 255, 13, 10, 45, 45, 128, seed % 256]).toString("base64");
  }
}

const FORMATTED: Record<string, string> = {
  date: "2024-02-29",
  "date-time": "2024-02-29T12:30:00+08:00",
  time: "12:30:00Z",
  duration: "PT5M",
  email: "a+b@example.com",
  hostname: "example.com",
  uuid: "123e4567-e89b-42d3-a456-426614174000",
  uri: "https://example.com/a?b=c&d=e",
  ipv4: "192.0.2.1",
  ipv6: "2001:db8::1",
  byte: "AP8+/w==",
};
const DEEPEST_OPTIONAL = 5;

/** Makes values from the source document's schemas. Each returns undefined where it finds none. */
export function createValueMaker({ manner, round, seed, schemas, fits }: Recipe) {
  let count = 0;
  const random = (below: number): number =>
    createHash("md5").update(`${seed} ${count++}`).digest().readUInt32BE() % below;
  const pick = <T>(list: T[], depth: number): T => list[depth === 0 ? round % list.length : random(list.length)] as T;
  const wants = (depth: number): boolean =>
    manner !== "least" && (depth === 0 || (depth < DEEPEST_OPTIONAL && random(depth + 1) === 0));

  /** The parts that the value must satisfy, once alternatives and a subtype have been chosen. */
  function settle(schema: Node, depth: number): Node[] {
    const parts = lineageOf(schema);
    for (const part of parts) {
      const alternatives: Node[] | undefined = part.oneOf ?? part.anyOf;
      const heirs = part.discriminator && part === schema ? heirsOf(part, schemas) : [];
      const choices = alternatives ?? heirs;
      if (choices.length === 0 || choices.some((choice) => parts.includes(choice))) continue;
      const chosen = pick(choices, depth);
      parts.push(...lineageOf(chosen).filter((each) => !parts.includes(each)));
      const tag = part.discriminator && tagOf(part.discriminator, chosen, schemas);
      if (tag && !alternatives) parts.push(tag);
    }
    return parts;
  }

  function text(rules: Node, carrier: Carrier): string | undefined {
    const { format, pattern, minLength = 0, maxLength = 200 } = rules;
    if (pattern) return matching(pattern, random(1000)).find((it) => it.length >= minLength && it.length <= maxLength);
    const made = carrier === "plain" ? `v${random(1000)}` : `${random(1000)} a&b=c+d%20/"é运"?#`;
    return FORMATTED[format] ?? made.padEnd(minLength, "x").slice(0, maxLength);
  }

  function number({ type, minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf }: Node): number {
    const step = multipleOf ?? (type === "integer" ? 1 : 0.25);
    const low = typeof exclusiveMinimum === "number" ? exclusiveMinimum : minimum;
    const high = typeof exclusiveMaximum === "number" ? exclusiveMaximum : maximum;
    const first = low === undefined ? Math.min(0, (high ?? 0) - step * 9) : (Math.floor(low / step) + 1) * step;
    const wanted = Math.max(first, -1e6) + step * random(8);
    return high === undefined || wanted < high ? wanted : Math.min(first, high);
  }

  function object(parts: Node[], rules: Node, carrier: Carrier, depth: number): unknown {
    const fields = fieldsOf(parts);
    const required = parts.flatMap((part) => (Array.isArray(part.required) ? part.required : []));
    const value: Record<string, unknown> = {};
    const add = (name: string, schema: Node) => {
      const member = make(schema, carrier, depth + 1);
      if (member !== undefined) value[name] = member;
    };
    const writable = [...fields].filter(([, field]) => !lineageOf(field).some((part) => part.readOnly));
    for (const [name, field] of writable) if (required.includes(name) || wants(depth)) add(name, field);
    for (const name of required) if (!fields.has(name)) add(name, {});
    if (writable.some(([name]) => required.includes(name) && !(name in value))) return undefined;
    const others = rules.additionalProperties;
    if (manner !== "least" && (others || (fields.size === 0 && others !== false))) add("a key", others ?? {});
    const needsMember = (carrier !== "json" && depth > 0 && manner !== "empty") || rules.minProperties > 0;
    if (!needsMember || Object.keys(value).length > 0) return value;
    if (writable[0]) add(...writable[0]);
    else if (others !== false) add("key", others ?? {});
    return Object.keys(value).length > 0 ? value : undefined;
  }

  function make(schema: Node, carrier: Carrier, depth = 0, holder: Node = {}): unknown {
    if (typeof schema !== "object" || schema === null) return make({}, carrier, depth);
    if (depth > 20) return undefined;
    const parts = settle(schema, depth);
    const rules: Node = Object.assign({}, ...parts);
    if (isFileSchema(rules) && carrier === "multipart") return new Upload(random(256));
    const examples = manner === "examples" ? [...examplesOf(holder), ...examplesOf(schema)] : [];
    const usable = examples.filter((it) => it !== null && isListed(it, schema) && fits(schema, it));
    if (usable.length > 0) return pick(usable, depth);
    const types = [rules.type ?? []].flat();
    const isNullable = rules.nullable || types.includes("null");
    if (manner === "empty" && isNullable && depth > 0 && !rules.enum && fits(schema, null)) return null;
    if ("const" in rules) return rules.const;
    const choices = rules.enum?.filter(
      (it: unknown) => it !== null && parts.every((part) => part.enum?.includes(it) ?? true),
    );
    if (choices) return choices[random(choices.length || 1)];
    if (rules.format === "int-or-string") return random(4) > 0 ? 8080 : "http";
    const type = types.find((it) => it !== "null") ?? types[0] ?? (rules.items ? "array" : undefined);
    if (type === "object" || (!type && (rules.properties || rules.additionalProperties))) {
      return object(parts, rules, carrier, depth);
    }
    if (type === "array") {
      const usual = manner === "empty" ? 0 : depth < 3 ? 2 : 1;
      const isNeedless = depth > DEEPEST_OPTIONAL && carrier === "json";
      const length = Math.min(Math.max(rules.minItems ?? 0, isNeedless ? 0 : usual), rules.maxItems ?? Infinity);
      const items = Array.from({ length }, (_, at) => make(rules.prefixItems?.[at] ?? rules.items, carrier, depth + 1));
      if (items.includes(undefined)) return undefined;
      return rules.uniqueItems ? [...new Map(items.map((it) => [JSON.stringify(it), it])).values()] : items;
    }
    if (type === "integer" || type === "number") return number({ ...rules, type });
    if (type === "boolean") return random(2) === 0;
    if (type === "null") return carrier === "json" ? null : undefined;
    return text(rules, carrier);
  }

  return { make, wants };
}

function fieldsOf(parts: Node[]): Map<string, Node> {
  const fields = new Map<string, Node>();
  for (const [name, field] of parts.flatMap((part) => Object.entries<Node>(part.properties ?? {}))) {
    fields.set(name, fields.has(name) ? { allOf: [fields.get(name), field] } : field);
  }
  return fields;
}

/** Examples often show read-only fields, or ones that the schema has lost. Reach rightly refuses those. */
function isListed(example: unknown, schema: Node): boolean {
  const fields = fieldsOf(lineageOf(schema));
  if (typeof example !== "object" || Array.isArray(example) || fields.size === 0) return true;
  return Object.keys(example as object).every((name) => fields.has(name) && !fields.get(name).readOnly);
}

function examplesOf({ example, examples = [], "x-example": other }: Node): unknown[] {
  const listed = Array.isArray(examples) ? examples : Object.values<Node>(examples).map((it) => it?.value);
  return JSON.parse(JSON.stringify([example, other, ...listed].filter((it) => it !== undefined)));
}

function heirsOf(base: Node, schemas: Record<string, Node>): Node[] {
  return Object.values(schemas).filter((schema) => schema !== base && lineageOf(schema).includes(base));
}

/** How many rounds it takes to try every alternative and subtype of a schema. */
export function roundsFor(schema: Node, schemas: Record<string, Node>): number {
  return (schema?.oneOf ?? schema?.anyOf ?? (schema?.discriminator ? heirsOf(schema, schemas) : [])).length || 1;
}

function tagOf(discriminator: Node, heir: Node, schemas: Record<string, Node>): Node {
  const name = Object.keys(schemas).find((each) => schemas[each] === heir);
  const mapped = Object.entries<string>(discriminator.mapping ?? {}).find(([, it]) => it.split("/").at(-1) === name);
  const key = discriminator.propertyName ?? discriminator;
  return name && { properties: { [key]: { enum: [mapped?.[0] ?? name] } }, required: [key] };
}

function matching(pattern: string, seed: number): string[] {
  try {
    const regExp = new RegExp(pattern);
    return fc.sample(fc.stringMatching(regExp), { seed, numRuns: 10 }).filter((it) => it && regExp.test(it));
  } catch {
    return [];
  }
}
