import { type ReactNode, useState } from "react";
import { useAddress } from "../lib/address";
import { count } from "../lib/format";
import { t } from "../lib/preferences";

/** `number` aligns right, `text` takes the spare width and wraps, and `minor` gives way on a phone. */
export type Column<Row> = [heading: string, cell: (row: Row) => ReactNode, classes?: string];

interface TableProps<Row> {
  label: string;
  rows: Row[];
  columns: (Column<Row> | false)[];
  rowKey?(row: Row): string;
  empty?: ReactNode;
  /** How many rows to draw at first. */
  first?: number;
}

export function Table<Row>({ label, rows, columns, rowKey, empty, first = 50 }: TableProps<Row>): ReactNode {
  const [asked, setAsked] = useState(0);
  const shown = Math.max(first, asked);
  if (rows.length === 0) return empty;
  const present = columns.filter((column) => column !== false);
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div className="scroller" tabIndex={0}>
        <table aria-label={label}>
          <thead>
            <tr>
              {present.map(([heading, , classes]) => (
                <th key={heading} scope="col" className={classes}>
                  {heading}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, shown).map((row, index) => (
              <tr key={rowKey?.(row) ?? index}>
                {present.map(([heading, cell, classes]) => (
                  <td key={heading} className={classes}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows.length > shown && (
        <footer>
          <span className="hint">
            {t(`${count(shown)} of ${count(rows.length)}`, `已显示 ${count(shown)} 条，共 ${count(rows.length)} 条`)}
          </span>
          <button type="button" onClick={() => setAsked(shown * 3)}>
            {t("Show more", "显示更多")}
          </button>
        </footer>
      )}
    </>
  );
}

export const PAGE_SIZE = 50;

/** Walks a list that the server pages. The browser's Back is the page before. */
export function Pager({ next, children }: { next: string; children?: ReactNode }): ReactNode {
  const [get, set] = useAddress();
  if (!next && !get("page") && !children) return null;
  const turn = (page?: string): void => {
    set({ page });
    scrollTo(0, 0);
  };
  return (
    <footer>
      <span className="hint">{children}</span>
      <span className="row">
        {get("page") && (
          <button type="button" onClick={() => turn()}>
            {t("First page", "第一页")}
          </button>
        )}
        {next && (
          <button type="button" onClick={() => turn(next)}>
            {t("Next page", "下一页")}
          </button>
        )}
      </span>
    </footer>
  );
}
