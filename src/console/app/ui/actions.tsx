import { Dialog } from "@base-ui/react/dialog";
import { Toast } from "@base-ui/react/toast";
import { Check, Copy } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useAction } from "../lib/api";
import { t } from "../lib/preferences";
import { type Typed, typedInto } from "./forms";
import { explainError, Failure } from "./states";

export const toasts = Toast.createToastManager();

export function Toasts(): ReactNode {
  return (
    <Toast.Viewport className="toasts" aria-label={t("Notifications", "通知")}>
      {Toast.useToastManager().toasts.map((toast) => (
        <Toast.Root key={toast.id} toast={toast} className={`toast ${toast.type ?? "good"}`}>
          <Toast.Title render={<p />} />
        </Toast.Root>
      ))}
    </Toast.Viewport>
  );
}

interface ActionProps {
  label: string;
  kind?: "primary" | "danger";
  /** Resolves to a sentence that says what happened. */
  run(): Promise<string>;
}

export function ActionButton({ label, kind, run }: ActionProps): ReactNode {
  const action = useAction(run);
  const act = (): Promise<string> =>
    action.mutateAsync().then(
      (title) => toasts.add({ title }),
      (error) => toasts.add({ title: explainError(error), type: "bad", timeout: 15_000 }),
    );
  // The second half of a double click could land on the next request, which has moved up by then.
  return (
    <button type="button" className={kind} disabled={action.isPending} onClick={({ detail }) => detail < 2 && act()}>
      {label}
    </button>
  );
}

interface DialogProps extends Omit<ActionProps, "run"> {
  title: string;
  /** What the action will do. */
  description: string;
  confirm?: string;
  /** What to do with the secret that `run` gives, if it is not a token. */
  secretAdvice?: string;
  children?: ReactNode;
  onOpen?(): void;
  /** Resolves to a sentence that says what happened, or to a secret, which stays on show until it is dismissed. */
  run(typed: Typed): Promise<string | { secret: string }>;
}

export function ActionDialog({
  label,
  kind,
  title,
  description,
  confirm,
  secretAdvice = t("Copy the token now: it is shown only once.", "请立即复制令牌：它只显示这一次。"),
  children,
  onOpen,
  run,
}: DialogProps): ReactNode {
  const [open, setOpen] = useState(false);
  const action = useAction(run);
  const secret = typeof action.data === "object" ? action.data.secret : undefined;
  function show(next: boolean): void {
    if (action.isPending) return;
    action.reset();
    if (next) onOpen?.();
    setOpen(next);
  }
  async function submit(form: HTMLFormElement): Promise<void> {
    // The dialog shows a failure from the action's own state.
    const result = await action.mutateAsync(typedInto(form)).catch(() => undefined);
    if (typeof result !== "string") return;
    toasts.add({ title: result });
    setOpen(false);
  }
  return (
    <Dialog.Root open={open} onOpenChange={show} disablePointerDismissal>
      <Dialog.Trigger className={kind}>{label}</Dialog.Trigger>
      <Dialog.Portal>
        <Dialog.Backdrop className="backdrop" />
        <Dialog.Popup className="dialog">
          <Dialog.Title>{title}</Dialog.Title>
          <Dialog.Description className="lead">{secret ? secretAdvice : description}</Dialog.Description>
          {secret ? (
            <div className="stack">
              <div className="secret">
                <code>{secret}</code>
                <CopyButton text={secret} />
              </div>
              <div className="row end">
                <Dialog.Close className="primary" autoFocus>
                  {t("Done", "完成")}
                </Dialog.Close>
              </div>
            </div>
          ) : (
            <form
              className="stack"
              onSubmit={(event) => {
                event.preventDefault();
                void submit(event.currentTarget);
              }}
            >
              {children}
              {action.isError && <Failure error={action.error} />}
              <div className="row end">
                <Dialog.Close>{t("Close", "关闭")}</Dialog.Close>
                <button type="submit" className={`primary ${kind ?? ""}`} disabled={action.isPending}>
                  {confirm ?? label}
                </button>
              </div>
            </form>
          )}
        </Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
  );
}

export function CopyButton({ text }: { text: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  // Browsers give the clipboard only to HTTPS and to this machine.
  if (!isSecureContext) return null;
  return (
    <button
      type="button"
      className="icon"
      aria-label={copied ? t("Copied", "已复制") : t("Copy", "复制")}
      onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(true))}
      onBlur={() => setCopied(false)}
    >
      {copied ? <Check /> : <Copy />}
    </button>
  );
}
