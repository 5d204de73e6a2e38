// Rewrites the reference pages for the contracts, the settings, the declaration keys and the metrics, below their markers.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createFileRegistry, fromBinary, ScalarType } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { getComments } from "@bufbuild/protoplugin";
import { z } from "zod";
import { configSchema, VARIABLES } from "../dist/src/config.js";
import { formsSchema } from "../dist/src/declarations/forms/json-schema.js";
import { createMetrics } from "../dist/src/telemetry/metrics.js";

const MARKER = "<!-- The rest is written by scripts/reference-docs.mjs. -->";

function rewrite(page, blocks) {
  const file = new URL(`../docs/${page}`, import.meta.url);
  writeFileSync(
    file,
    `${readFileSync(file, "utf8").split(MARKER)[0]}${[MARKER, ...blocks.filter(Boolean)].join("\n\n")}\n`,
  );
}

function table(header, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return rows.length > 0 && [line(header), line(header.map(() => "---")), ...rows.map(line)].join("\n");
}

const comment = (desc) => (getComments(desc).leading ?? "").replace(/\s+/g, " ").trim();
const link = (type) => (type.typeName.startsWith("reach.") ? `[${type.name}](#${type.name.toLowerCase()})` : type.name);

function typeOf(field) {
  const named = field.message ?? field.enum;
  const type = named ? link(named) : ScalarType[field.scalar].toLowerCase();
  return { list: `list of ${type}`, map: `map of ${type}` }[field.fieldKind] ?? type;
}

function describeService(service) {
  const method = (one) => {
    const io = (message) => (message.fields.length > 0 ? link(message) : "nothing");
    return [
      one.name,
      io(one.input),
      `${one.methodKind === "unary" ? "" : "stream of "}${io(one.output)}`,
      comment(one),
    ];
  };
  return [
    `## ${service.name}`,
    comment(service),
    table(["method", "takes", "gives", "effect"], service.methods.map(method)),
  ];
}

function describeType(type) {
  const rows =
    type.kind === "enum"
      ? table(
          ["value", "meaning"],
          type.values.slice(1).map((value) => [`\`${value.localName}\``, comment(value)]),
        )
      : table(
          ["field", "type", "meaning"],
          type.fields.map((field) => [`\`${field.name}\``, typeOf(field), comment(field)]),
        );
  return rows ? [`### ${type.name}`, comment(type), rows] : [];
}

const image = execFileSync("buf", ["build", "proto", "-o", "-"], { maxBuffer: 1 << 26 });
const files = [...createFileRegistry(fromBinary(FileDescriptorSetSchema, image)).files].filter((file) =>
  file.name.startsWith("reach/"),
);
const types = files.flatMap((file) => [...file.messages, ...file.enums]).sort((a, b) => (a.name < b.name ? -1 : 1));
rewrite("api.md", [
  ...files.flatMap((file) => file.services).flatMap(describeService),
  "## Messages",
  ...types.flatMap(describeType),
]);

/** A row for each setting, with `[]` for the items of a list and NAME for the keys of a map. */
function settings(schema, path, required) {
  const variable = Object.keys(VARIABLES).find((name) => VARIABLES[name] === path);
  const meaning = [
    schema.description?.replace(/\.?$/, "."),
    variable && !schema.description?.includes(variable) && `Variable: \`${variable}\`.`,
  ];
  const fallback =
    schema.default === undefined || schema.default === null ? "" : `\`${JSON.stringify(schema.default)}\``;
  const row = [`\`${path}\``, fallback || (required ? "required" : ""), meaning.filter(Boolean).join(" ")];
  const below = Object.entries(schema.properties ?? {}).flatMap(([key, child]) =>
    settings(child, path ? `${path}.${key}` : key, schema.required?.includes(key)),
  );
  if (schema.items?.properties) below.push(...settings(schema.items, `${path}[]`));
  for (const variant of schema.additionalProperties?.oneOf ?? []) {
    below.push(
      ...settings(variant, `${path}.NAME`).map(([key, ...rest]) => [
        key.endsWith(".type`") ? `\`${path}.NAME.type: ${variant.properties.type.const}\`` : key,
        ...rest,
      ]),
    );
  }
  return [
    ...(schema.description || below.length === 0 ? [row] : []),
    ...new Map(below.map((one) => [one.join(), one])).values(),
  ];
}

const sections = new Map();
for (const row of settings(z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }), "")) {
  const name = /^`(\w+)[.[]/.exec(row[0])?.[1] ?? "General";
  sections.set(name, [...(sections.get(name) ?? []), row]);
}
rewrite(
  "configuration.md",
  [...sections].flatMap(([name, rows]) => [`## ${name}`, table(["setting", "default", "meaning"], rows)]),
);

const { form, tool } = formsSchema().definitions;
const overlayKeys = form.else.then.properties.overlay.additionalProperties.properties;
rewrite("declaration-keys.md", [
  "## Keys of a capability",
  "An [overlay](declarations.md#overlays) can set those that are marked.",
  table(
    ["key", "overlay", "meaning"],
    Object.entries(tool.properties).flatMap(([key, { description }]) =>
      description ? [[`\`${key}\``, key in overlayKeys ? "yes" : "", description]] : [],
    ),
  ),
]);

const metrics = await createMetrics().registry.getMetricsAsJSON();
rewrite("metrics.md", [
  table(
    ["metric", "type", "meaning"],
    metrics
      .filter(({ name }) => name.startsWith("reach_"))
      .map(({ name, type, help, values }) => {
        const labels = type === "histogram" ? "" : Object.keys(values[0]?.labels ?? {}).join();
        return [`\`${name}${labels && `{${labels}}`}\``, type, help];
      }),
  ),
]);
