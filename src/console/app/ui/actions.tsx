import { Dialog } from "@base-ui/react/dialog";
import { Toast } from "@base-ui/react/toast";
import { Check, Copy, X } from "lucide-react";
import { createContext, type ReactNode, use, useEffect, useRef, useState } from "react";
import { useLocation } from "react-router";
import { NotDone, useAction } from "../lib/api";
import { t } from "../lib/preferences";
import { type Typed, typedInto } from "./forms";
import { explainActionError, Failure, isOutcomeUnknown } from "./states";

export const toasts = Toast.createToastManager();

export function Toasts(): ReactNode {
  return (
    <Toast.Viewport className="toasts" aria-label={t("Notifications", "通知")}>
      {Toast.useToastManager().toasts.map((toast) => (
        <Toast.Root key={toast.id} toast={toast} className={`toast ${toast.type ?? "good"}`}>
          <Toast.Title render={<p />} />
          <Toast.Close className="icon" aria-label={t("Dismiss", "关闭通知")} aria-hidden={false}>
            <X />
          </Toast.Close>
        </Toast.Root>
      ))}
    </Toast.Viewport>
  );
}

/** A sentence that says what happened. Use a warning when the person may not have expected it. */
export type Outcome = string | { warning: string };

/** A secret that the dialog shows until the person closes it. */
interface Secret {
  secret: string;
  warning?: string;
}

export function announce(outcome: Outcome): void {
  toasts.add(
    typeof outcome === "string" ? { title: outcome } : { title: outcome.warning, type: "warn", timeout: 15_000 },
  );
}

function announceFailure(title: string): void {
  toasts.add({ title, type: "bad", timeout: 15_000 });
}

interface ActionProps {
  label: string;
  kind?: "primary" | "danger";
  /** False hides the action from one who may not use it. */
  allowed?: boolean;
  run(): Promise<Outcome>;
}

export function ActionButton({ label, kind, allowed = true, run }: ActionProps): ReactNode {
  const action = useAction((shown: ActionProps["run"]) =>
    shown().then(announce, (error) => announceFailure(explainActionError(error))),
  );
  if (!allowed) return null;
  return (
    <button type="button" className={kind} data-action disabled={action.isPending} onClick={() => action.mutate(run)}>
      {label}
    </button>
  );
}

interface DialogProps extends Omit<ActionProps, "run"> {
  /** Names the verb and its subject. */
  title: string;
  /** What the action will do. */
  description: string;
  confirm?: string;
  /** What to do with the secret that `run` gives, if it is not a token. */
  secretAdvice?: string;
  /** A field that depends on another keeps its state in a component of its own. */
  children?: ReactNode;
  run(typed: Typed): Promise<Outcome | Secret>;
  /** Called after a refusal. It reads the subject again and, if it is too late to act, says what has changed. */
  overtaken?(): Promise<string | false>;
}

/** Trying again cannot help, so the dialog no longer offers its action. */
class Overtaken extends NotDone {}

async function runOrExplain({ run, overtaken }: DialogProps, typed: Typed): Promise<Outcome | Secret> {
  try {
    return await run(typed);
  } catch (error) {
    const change = !isOutcomeUnknown(error) && (await overtaken?.().catch(() => undefined));
    if (!change) throw error;
    throw new Overtaken(t(`${change} Your action had no effect.`, `${change}你的操作未生效。`));
  }
}

interface Opened extends DialogProps {
  id: number;
  opener: HTMLElement;
}

const OpenDialog = createContext<(dialog: Omit<Opened, "id">) => void>(() => {});

/** A button that opens a dialog. The dialog keeps the props of that moment, whatever happens to the page behind it. */
export function ActionDialog(props: DialogProps): ReactNode {
  const { label, kind, allowed = true } = props;
  const open = use(OpenDialog);
  if (!allowed) return null;
  return (
    <button
      type="button"
      className={kind}
      data-action
      aria-haspopup="dialog"
      onClick={({ currentTarget }) => open({ ...props, opener: currentTarget })}
    >
      {label}
    </button>
  );
}

/** Holds the dialogs above the pages, so that a dialog stays open, and gets its answer, after its row has gone. */
export function Dialogs({ children }: { children: ReactNode }): ReactNode {
  const [dialogs, setDialogs] = useState<Opened[]>([]);
  const lastId = useRef(0);
  function open(dialog: Omit<Opened, "id">): void {
    const id = ++lastId.current;
    setDialogs((others) => [...others, { ...dialog, id }]);
  }
  return (
    <OpenDialog value={open}>
      {children}
      {dialogs.map((dialog) => (
        <OpenedDialog
          key={dialog.id}
          dialog={dialog}
          remove={() => setDialogs((all) => all.filter((one) => one !== dialog))}
        />
      ))}
    </OpenDialog>
  );
}

function OpenedDialog({ dialog, remove }: { dialog: Opened; remove(): void }): ReactNode {
  const { label, kind, title, description, confirm = label, secretAdvice, children, opener } = dialog;
  const [secret, setSecret] = useState<Secret>();
  const [closedEarly, setClosedEarly] = useState(false);
  const action = useAction(async (typed: Typed) => {
    const outcome = await runOrExplain(dialog, typed);
    if (typeof outcome === "object" && "secret" in outcome) return setSecret(outcome);
    announce(outcome);
    remove();
  });

  function close(): void {
    if (secret || !action.isPending) {
      remove();
      return;
    }
    setClosedEarly(true);
    const unknown = t(
      "Reach has not answered yet, so it is not known whether this was done.",
      "Reach 尚未响应，因此无法确定操作是否已执行。",
    );
    announce({ warning: `${title} – ${unknown}` });
  }
  useEffect(() => {
    if (!closedEarly || !action.isError) return;
    announceFailure(`${title} – ${explainActionError(action.error)}`);
    remove();
  }, [closedEarly, action.isError, action.error, title, remove]);

  // The Back button leaves the page that the dialog was about. A request that was already sent still gets its answer.
  const { pathname, search } = useLocation();
  const [openedAt] = useState(pathname + search);
  const hasLeft = pathname + search !== openedAt;
  useEffect(() => {
    if (!hasLeft || secret) return;
    if (action.isPending) setClosedEarly(true);
    else remove();
  }, [hasLeft, secret, action.isPending, remove]);

  const isTooLate = action.error instanceof Overtaken;
  const advice = secretAdvice ?? t("Copy the token now: it is shown only once.", "请立即复制令牌：它只显示这一次。");
  return (
    <Dialog.Root open={!closedEarly || secret !== undefined} onOpenChange={close} disablePointerDismissal>
      <Dialog.Portal>
        <Dialog.Backdrop className="backdrop" />
        <Dialog.Popup className="dialog" finalFocus={() => opener}>
          <Dialog.Title>{title}</Dialog.Title>
          <Dialog.Description className="lead">{secret ? advice : description}</Dialog.Description>
          {secret ? (
            <ShownOnce {...secret} />
          ) : (
            <form
              className="stack"
              onSubmit={(event) => {
                event.preventDefault();
                if (!isTooLate) action.mutate(typedInto(event.currentTarget));
              }}
            >
              {children}
              {action.isError && <Failure error={action.error} ofAction />}
              <div className="row end">
                <Dialog.Close>{t("Close", "关闭")}</Dialog.Close>
                {!isTooLate && (
                  <button type="submit" className={`primary ${kind ?? ""}`} data-action disabled={action.isPending}>
                    {confirm}
                  </button>
                )}
              </div>
            </form>
          )}
        </Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
  );
}

/** The focus goes to the secret and not to Done, which one more Enter would press. */
function ShownOnce({ secret, warning }: Secret): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => box.current?.focus(), []);
  return (
    <div className="stack">
      <div className="secret" ref={box} tabIndex={-1}>
        <code>{secret}</code>
        <CopyButton text={secret} />
      </div>
      {warning && <p className="notice warn">{warning}</p>}
      {/* Done is far from the button that was just pressed, so that a second press does not close the secret. */}
      <div className="row">
        <Dialog.Close className="primary">{t("Done", "完成")}</Dialog.Close>
      </div>
    </div>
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
