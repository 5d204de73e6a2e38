import { type ReactNode, useMemo, useState } from "react";
import { layOut } from "../lib/json-text";
import { t } from "../lib/preferences";
import { CopyButton } from "./actions";

export function Code({ text, children = text }: { text: string; children?: ReactNode }): ReactNode {
  return (
    <div className="code">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre tabIndex={0}>{children}</pre>
      <CopyButton text={text} />
    </div>
  );
}

/** A payload may be megabytes, so it is drawn a part at a time. Copying gives all of it, as it was sent. */
export function Json({ text }: { text: string }): ReactNode {
  const [maxChars, setMaxChars] = useState(20_000);
  const { pieces, whole } = useMemo(() => layOut(text, maxChars), [text, maxChars]);
  return (
    <Code text={text}>
      {pieces.map(({ text, kind }, index) =>
        kind ? (
          // biome-ignore lint/suspicious/noArrayIndexKey: the pieces have no ids, and never change order
          <span key={index} className={kind}>
            {text}
          </span>
        ) : (
          text
        ),
      )}
      {!whole && (
        <button type="button" onClick={() => setMaxChars(maxChars * 4)}>
          {t("… show more", "… 显示更多")}
        </button>
      )}
    </Code>
  );
}
