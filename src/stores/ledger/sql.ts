import sql, { empty, join, type Sql } from "sql-template-tag";

export { empty, join, raw, type Sql } from "sql-template-tag";
export { sql };

export type Dialect = "sqlite" | "postgres";
export type Cell = string | number | null;

/** A connection as an operation sees it. Write operations run one transaction at a time, across all replicas. */
export interface Tx {
  readonly dialect: Dialect;
  /** The database's clock, in milliseconds since the epoch. */
  readonly now: number;
  query<Row>(statement: Sql): Promise<Row[]>;
  /** Runs a statement for each of `rows`. One that selects must find at most one row for each. */
  forRows<Input, Row = never>(statement: RowsStatement<Input>, rows: readonly Input[]): Promise<Row[]>;
  /** Wakes those who wait on `key`, on every replica, once the transaction has committed. */
  signal(key: string): void;
}

export interface RowsStatement<Input> {
  fields: (keyof Input & string)[];
  sqlite: string;
  postgres: string;
}

/**
 * A statement over many rows, whose fields are written `:name`. SQLite runs it once a row, which is cheapest in
 * process; PostgreSQL gets all rows in one round trip, at the mark `{from rows}` or `{and rows}`.
 */
export function rowsStatement<Input>(
  types: { [Field in keyof Input]?: "text" | "bigint" },
  text: string,
): RowsStatement<Input> {
  const fields = Object.keys(types) as (keyof Input & string)[];
  const arrays = fields.map((field, index) => `$${index + 1}::${types[field]}[]`);
  const rows = `unnest(${arrays.join(", ")}) as v(${fields.map((_, index) => `f${index + 1}`).join(", ")})`;
  const withFields = (prefix: string): string =>
    text.replace(/:(\w+)/g, (_, field) => `${prefix}${fields.indexOf(field) + 1}`);
  return {
    fields,
    sqlite: withFields("?").replace(/\{(from|and) rows\}/, ""),
    postgres: withFields("v.f").replace("{from rows}", `from ${rows}`).replace("{and rows}", `, ${rows}`),
  };
}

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
export function matchingBest({ dialect }: Tx, filters: Record<string, string | undefined>, narrowed = false): Sql {
  const set = Object.entries(filters).filter(([, value]) => value);
  const hidden = (at: number): boolean => dialect === "sqlite" && (narrowed || at > 0);
  return matching(Object.fromEntries(set.map(([column, value], at) => [hidden(at) ? `+${column}` : column, value])));
}

/** Newest first: `before` is the `seq` of the last row of the page before. */
export interface Page {
  before?: number;
  limit: number;
}

export function newestFirst({ before, limit }: Page): Sql {
  return sql`${before === undefined ? empty : sql`and seq < ${before}`} order by seq desc limit ${limit}`;
}

/** A write that takes all of a group's inputs at once, and answers each in order. */
export type Batched<Input, Output> = (tx: Tx, inputs: Input[]) => Promise<Output[]>;

export function oneByOne<Input, Output>(operation: (tx: Tx, input: Input) => Promise<Output>): Batched<Input, Output> {
  return async (tx, inputs) => {
    const outputs: Output[] = [];
    for (const input of inputs) outputs.push(await operation(tx, input));
    return outputs;
  };
}
