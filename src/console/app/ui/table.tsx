import { type ReactNode, useState } from "react";
import { useAddress } from "../lib/address";
import { count } from "../lib/format";
import { t } from "../lib/preferences";

/** `number` aligns right, and `text` takes the spare width. On a phone, each row is a list of labelled values. */
export type Column<Row> = [heading: string, cell: (row: Row) => ReactNode, classes?: string];

interface Extent {
  /** How many there are, if the server sent only some. */
  total?: number;
  /** The server sent only some, and does not count the rest. */
  more?: boolean;
}

interface TableProps<Row> extends Extent {
  label: string;
  rows: Row[];
  columns: (Column<Row> | false)[];
  /** Needed where rows have actions, so that a button stays with its row when the list changes. */
  rowKey?(row: Row): string;
  empty?: ReactNode;
  /** How many rows to draw at first. */
  first?: number;
}

export function Table<Row>({
  label,
  rows,
  columns,
  rowKey,
  empty,
  first = 50,
  total = 0,
  more,
}: TableProps<Row>): ReactNode {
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
                  <td key={heading} className={classes} data-heading={heading}>
                    <span className="cell">{cell(row)}</span>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <Cut shown={Math.min(shown, rows.length)} total={Math.max(total, rows.length)} more={more}>
        {rows.length > shown && (
          <button type="button" onClick={() => setAsked(shown * 3)}>
            {t("Show more", "显示更多")}
          </button>
        )}
      </Cut>
    </>
  );
}

/** Says that a list shows only a part of what there is. For a whole list it draws nothing. */
export function Cut({
  shown,
  total = shown,
  more,
  children,
}: Extent & { shown: number; children?: ReactNode }): ReactNode {
  if (total <= shown && !more) return null;
  const [part, all] = [count(shown), count(total)];
  return (
    <footer>
      <span className="hint">
        {more
          ? t(`${part} of more than ${all}`, `已显示 ${part} 条，总数超过 ${all} 条`)
          : t(`${part} of ${all}`, `已显示 ${part} 条，共 ${all} 条`)}
      </span>
      {children}
    </footer>
  );
}

export const PAGE_SIZE = 50;

/** Moves through a list that the server sends in pages. The browser's Back button returns to the previous page. */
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
