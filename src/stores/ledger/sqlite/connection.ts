import Database from "libsql";
import { LRUCache } from "lru-cache";
import { createPrivateFile } from "../../embedded/private-file.js";

export interface Statement {
  text: string;
  values: unknown[];
}

interface Prepared {
  statement: Database.Statement<unknown[]>;
  /** Absent for a statement that returns no rows. */
  columns?: string[];
}

/** A connection that keeps its prepared statements. Its methods block. */
export class Connection {
  readonly database: Database.Database;
  readonly #prepared = new LRUCache<string, Prepared>({ max: 300 });

  constructor(file: string, role: "writer" | "searcher") {
    createPrivateFile(file);
    this.database = new Database(file);
    this.database.exec("pragma busy_timeout = 5000; pragma cache_size = -32000; pragma temp_store = memory");
    this.database.exec(
      role === "searcher"
        ? "pragma query_only = on"
        : // secure_delete overwrites erased fields; the longer log lets a busy server checkpoint each page less often.
          `pragma journal_mode = wal; pragma synchronous = full; pragma secure_delete = on;
           pragma wal_autocheckpoint = 8000; pragma journal_size_limit = 67108864`,
    );
  }

  run(text: string, values: unknown[]): Database.RunResult {
    return this.#prepare(text).statement.run(values);
  }

  /** The cells of the only row of a `select`. */
  row<Cells extends unknown[]>(text: string, values: unknown[]): Cells | undefined {
    return this.#prepare(text).statement.get(values) as Cells | undefined;
  }

  execute({ text, values }: Statement): { rows: unknown[]; count: number } {
    const { statement, columns } = this.#prepare(text);
    const bound = values.map((value) => value ?? null);
    if (!columns) return { rows: [], count: statement.run(bound).changes };
    const rows = (statement.all(bound) as unknown[][]).map((cells) => {
      const row: Record<string, unknown> = {};
      for (let at = 0; at < columns.length; at++) row[columns[at] as string] = cells[at];
      return row;
    });
    return { rows, count: rows.length };
  }

  transaction<Output>(work: () => Output): Output {
    const { database } = this;
    database.exec("begin immediate");
    try {
      const output = work();
      database.exec("commit");
      return output;
    } catch (error) {
      if (database.inTransaction) database.exec("rollback");
      // A statement that failed may not have been reset.
      this.#prepared.clear();
      throw error;
    }
  }

  #prepare(text: string): Prepared {
    let prepared = this.#prepared.get(text);
    if (!prepared) {
      const statement = this.database.prepare(text);
      prepared = statement.reader
        ? { statement: statement.raw(), columns: statement.columns().map((column) => column.name) }
        : { statement };
      this.#prepared.set(text, prepared);
    }
    return prepared;
  }
}
