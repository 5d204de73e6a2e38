import sql, { empty, join, raw, type Sql } from "sql-template-tag";
import type { Page } from "../../base/page.js";

export { bulk, empty, join, raw, type Sql } from "sql-template-tag";
export { sql };

export type Dialect = "sqlite" | "postgres";
export type Cell = string | number | null;

/** `and column = value` for each filter that is set. */
export function matching(filters: Record<string, string | undefined>): Sql {
  const terms = Object.entries(filters).flatMap(([column, value]) =>
    value ? [sql([` and ${column} = `, ""], value)] : [],
  );
  return terms.length > 0 ? join(terms, "") : empty;
}

/**
 * As `matching`, for filters given from the narrowest on. SQLite keeps no statistics here, so a `+` stops it from
 * searching by any but the first that is set, or by none of them if `narrowed` already.
 */
export function matchingBest(dialect: Dialect, filters: Record<string, string | undefined>, narrowed = false): Sql {
  const set = Object.entries(filters).filter(([, value]) => value);
  const hidden = (at: number): boolean => dialect === "sqlite" && (narrowed || at > 0);
  return matching(Object.fromEntries(set.map(([column, value], at) => [hidden(at) ? `+${column}` : column, value])));
}

/** The right side of `in`. On SQLite it is one value, so that lists of any length share a prepared statement. */
export function listOf(dialect: Dialect, values: readonly (string | number)[]): Sql {
  if (dialect === "sqlite") return sql`(select value from json_each(${JSON.stringify(values)}))`;
  return values.length > 0 ? sql`(${join(values)})` : raw("(null)");
}

/** The value of a row of `marks`, or `fallback` if there is none. */
export function markOf(name: string, fallback = 0): Sql {
  return sql`coalesce((select value from marks where name = ${name}), ${fallback})`;
}

export function setMark(name: string, value: number | Sql): Sql {
  return sql`insert into marks (name, value) values (${name}, ${value})
             on conflict (name) do update set value = excluded.value`;
}

export function newestFirst({ before, limit }: Page, column = "seq"): Sql {
  const seq = raw(column);
  return sql`${before === undefined ? empty : sql`and ${seq} < ${before}`} order by ${seq} desc limit ${limit}`;
}
