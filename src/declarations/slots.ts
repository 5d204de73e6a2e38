import type { HttpEndpoint } from "./types.js";

// How an endpoint marks the place of a param. The adapters fill these, and loading checks them.

export const URL_SLOT = /\{([^{}]+)\}/g;

/** The param that fills `{name}` in a URL. */
export function paramOfSlot(parameters: HttpEndpoint["parameters"], name: string): string {
  return (
    Object.entries(parameters ?? {}).find(([key, it]) => it.in === "path" && (it.name ?? key) === name)?.[0] ?? name
  );
}

/** `{name}` is a param, and `{{name}}` the text `{name}`. */
export const ARGUMENT_SLOT = /\{(\{[\p{L}_][\p{L}\p{N}_-]*\})\}|(?<!\$)\{([\p{L}_][\p{L}\p{N}_-]*)\}/gu;

export type Dialect = "postgres" | "sqlite";

export const SQL_COMMENT = /--[^\n]*|\/\*[\s\S]*?\*\//;
const QUOTED = {
  postgres: /\b[eE]'(?:[^'\\]|\\[\s\S]|'')*'|'[^']*'|"[^"]*"|\$(?<tag>\w*)\$[\s\S]*?\$\k<tag>\$|::/,
  sqlite: /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]/,
};
const PARAM = /(?<![\p{L}\p{N}_]):(?<name>[\p{L}_][\p{L}\p{N}_]*)/u;

export function dialectOf(url: string): Dialect {
  return url.startsWith("sqlite:") ? "sqlite" : "postgres";
}

/** Comments, quoted texts, semicolons, and each `:name` outside them, which has the group `name`. */
export function sqlTokens(sql: string, dialect: Dialect): Iterable<RegExpExecArray> {
  return sql.matchAll(new RegExp(`${SQL_COMMENT.source}|${QUOTED[dialect].source}|${PARAM.source}|;`, "gu"));
}
