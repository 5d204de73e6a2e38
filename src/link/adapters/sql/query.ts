import { EndpointError } from "../../../adapters/outcomes.js";
import { type Dialect, SQL_COMMENT, sqlTokens } from "../../../declarations/slots.js";

/** A statement with numbered placeholders, and the param that each number stands for. */
export interface Query {
  text: string;
  names: string[];
}

/** Turns each `:name` outside quotes and comments into a placeholder. No value ever enters the text. */
export function parseQuery(sql: string, dialect: Dialect): Query {
  const names: string[] = [];
  let text = "";
  let copied = 0;
  for (const { 0: token, index, groups } of sqlTokens(sql, dialect)) {
    if (token === ";") {
      const rest = sql.slice(index).replace(new RegExp(SQL_COMMENT, "g"), "");
      if (/[^;\s]/.test(rest)) throw new EndpointError("The endpoint's query must be one statement.");
    } else if (groups?.name) {
      if (!names.includes(groups.name)) names.push(groups.name);
      text += `${sql.slice(copied, index)}${dialect === "postgres" ? "$" : "?"}${names.indexOf(groups.name) + 1}`;
      copied = index + token.length;
    }
  }
  return { text: text + sql.slice(copied), names };
}
