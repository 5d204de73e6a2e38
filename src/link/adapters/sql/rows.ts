import { invalidResult, tooLarge } from "../../../adapters/outcomes.js";
import { type Json, stringifyJson } from "../../../base/json.js";
import { type Statement, StatementError } from "./database.js";

/** Builds `{rows, row_count}`, and refuses a result past a limit rather than cut it. */
export class Rows {
  private readonly rows: string[] = [];
  private bytes = '{"rows":[],"row_count":9999999999}'.length;

  constructor(private readonly limits: Pick<Statement, "maxRows" | "maxBytes">) {}

  add(columns: string[], values: Json[]): void {
    const { maxRows, maxBytes } = this.limits;
    const twice = this.rows.length === 0 && columns.find((name, at) => columns.indexOf(name) !== at);
    if (twice) throw new StatementError(invalidResult(`The query has two columns named ${twice}. Rename one with AS.`));
    if (this.rows.length === maxRows) {
      const message = `The query gives more than ${maxRows} rows. Narrow it, or raise the endpoint's max_rows.`;
      throw new StatementError({ kind: "failed", reason: "too_many_rows", message });
    }
    const row = stringifyJson(Object.fromEntries(columns.map((name, at) => [name, values[at]])));
    this.bytes += Buffer.byteLength(row) + 1;
    if (this.bytes > maxBytes) throw new StatementError(tooLarge(maxBytes));
    this.rows.push(row);
  }

  content(changed?: number | null): string {
    return `{"rows":[${this.rows.join(",")}],"row_count":${changed ?? this.rows.length}}`;
  }
}
