import { EndpointError } from "../../../adapters/outcomes.js";

export type Dialect = "postgres" | "sqlite";

/** A statement with numbered placeholders, and the param that each number stands for. */
export interface Query {
  text: string;
  names: string[];
}

const COMMENT = /--[^\n]*|\/\*[\s\S]*?\*\//;
const QUOTED = {
  postgres: /\b[eE]'(?:[^'\\]|\\[\s\S]|'')*'|'[^']*'|"[^"]*"|\$(?<tag>\w*)\$[\s\S]*?\$\k<tag>\$|::/,
  sqlite: /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]/,
};
const PARAM = /(?<![\p{L}\p{N}_]):(?<name>[\p{L}_][\p{L}\p{N}_]*)/u;

/** Turns each `:name` outside quotes and comments into a placeholder. No value ever enters the text. */
export function parseQuery(sql: string, dialect: Dialect): Query {
  const tokens = new RegExp(`${COMMENT.source}|${QUOTED[dialect].source}|${PARAM.source}|;`, "gu");
  const names: string[] = [];
  let text = "";
  let copied = 0;
  for (const { 0: token, index, groups } of sql.matchAll(tokens)) {
    if (token === ";") {
      const rest = sql.slice(index).replace(new RegExp(COMMENT, "g"), "");
      if (/[^;\s]/.test(rest)) throw new EndpointError("The endpoint's query must be one statement.");
    } else if (groups?.name) {
      if (!names.includes(groups.name)) names.push(groups.name);
      text += `${sql.slice(copied, index)}${dialect === "postgres" ? "$" : "?"}${names.indexOf(groups.name) + 1}`;
      copied = index + token.length;
    }
  }
  return { text: text + sql.slice(copied), names };
}
