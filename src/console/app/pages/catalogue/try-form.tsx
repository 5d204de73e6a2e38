import type { FieldProblem } from "@gen/errors_pb";
import { CallStatus, type Receipt } from "@gen/invoke_pb";
import type { Capability } from "@gen/registry_pb";
import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { refusalOf, useAction } from "../../lib/api";
import { composeParams, fieldsOf, joinParams, paramsOf, type Values } from "../../lib/params";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionDialog } from "../../ui/actions";
import { Field, type Option, Segments } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { isAbout, ParamFields } from "../../ui/param-fields";
import { Failure } from "../../ui/states";
import { Outcome } from "./try-outcome";
import { isInDoubt, useTriedCalls } from "./use-tried-calls";

interface Draft {
  version: string;
  values: Values;
  /** Set while the params are typed as JSON. Secret ones keep their own fields. */
  json?: string;
  intent: string;
  /** The form has been sent and its secrets emptied, and nothing has been typed since. */
  emptied?: boolean;
}

export function TryForm({ capability }: { capability: Capability }): ReactNode {
  const { agent } = useMe();
  const { name } = capability;
  const [draft, setDraft] = useState<Draft>({ version: "", values: new Map(), intent: "" });
  const { version, values, json } = draft;
  const edit = (change: Partial<Draft>): void => setDraft({ ...draft, ...change, emptied: false });

  const enabled = capability.offers.filter((one) => !one.disabled);
  // A chosen version stays on the list when its offer goes, so the call never loses its pin unseen.
  const versions = [...new Set([...enabled.map((one) => one.version), version])].filter(Boolean);
  const offers = enabled.filter((one) => !version || one.version === version);
  const online = version ? offers.some((one) => one.online) : capability.online;
  const offer = offers.find((one) => one.online) ?? offers[0];
  const schema = offer?.inputSchemaJson ?? "";
  const params = useMemo(
    () =>
      paramsOf(
        schema,
        capability.offers.map((one) => one.inputSchemaJson),
      ),
    [schema, capability.offers],
  );
  const [plain, secret] = [params.filter((one) => !one.secret), params.filter((one) => one.secret)];
  const asJson = json !== undefined || params.length === 0;
  const drawn = asJson ? secret : params;

  const plainJson = asJson ? (json ?? "").trim() : composeParams(plain, values);
  const paramsJson = joinParams(plainJson, composeParams(secret, values));
  const intent = offer?.acceptsIntent ? draft.intent.trim() : "";
  const calls = useTriedCalls(name, { version, paramsJson, intent }, online);
  const typedSecrets = fieldsOf(params).flatMap((one) => (one.secret && values.get(one.path) ? one.path : []));
  function emptySecrets(): void {
    if (typedSecrets.length === 0) return;
    const kept = (now: Values): Values => new Map([...now].filter(([path]) => !typedSecrets.includes(path)));
    setDraft((now) => ({ ...now, values: kept(now.values), emptied: true }));
  }
  const call = useAction(() => calls.submit().then(emptySecrets));
  const isSent = calls.made !== undefined || draft.emptied === true;
  const hasFailed = call.isError && !calls.made;
  // An earlier call's outcome would be taken for that of the form which is being sent, or has failed.
  const shown = (draft.emptied ? undefined : calls.made) ?? (call.isPending || hasFailed ? undefined : calls.latest);

  const form = useRef<HTMLFormElement>(null);
  const [problems, setProblems] = useState<FieldProblem[]>([]);
  const refused = useMemo(() => refusalOf(call.error)?.fields ?? [], [call.error]);
  useEffect(() => setProblems(refused), [refused]);
  useEffect(() => {
    if (problems === refused) form.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [problems, refused]);
  const isAtFields = refused.length > 0 && refused.every((one) => fieldsOf(drawn).some((field) => isAbout(one, field)));
  function onValues(next: Values): void {
    const changed = fieldsOf(drawn).filter(({ path }) => next.get(path) !== values.get(path));
    setProblems(problems.filter((one) => !changed.some((field) => isAbout(one, field))));
    edit({ values: next });
  }

  const modes: Option[] = [
    ["form", t("Form", "表单")],
    ["json", "JSON"],
  ];
  const again = (last: Receipt): ReactNode =>
    draft.emptied ? (
      <p className="hint">
        {t("Secrets are not kept. To run it again, type them again.", "保密字段不会保留。如需再次运行，请重新输入。")}
      </p>
    ) : (
      <ActionDialog
        label={t("Run again", "再次运行")}
        allowed={calls.made !== undefined && !capability.disabled}
        title={t(`Run ${name} again?`, `再次运行 ${name}？`)}
        description={`${t("This is a new call with the same params.", "这是一次参数相同的新调用。")} ${riskOfRepeating(last)}`}
        run={async () => {
          call.reset();
          await calls.runAgain().then(emptySecrets);
          return t(`A new call of ${name} is made.`, `已再次调用 ${name}。`);
        }}
      />
    );
  return (
    <Card
      title={t("Try it", "试调用")}
      hint={t(`A real call, made as ${agent}.`, `以 ${agent} 的身份发起真实调用。`)}
      actions={
        plain.length > 0 && (
          <Segments
            label={t("Params as", "参数形式")}
            options={modes}
            value={asJson ? "json" : "form"}
            onChange={(mode) => setDraft({ ...draft, json: mode === "json" ? plainJson : undefined })}
          />
        )
      }
    >
      <form
        ref={form}
        className="stack padded"
        onSubmit={(event) => {
          event.preventDefault();
          if (!isSent && !capability.disabled) call.mutate();
        }}
      >
        {(versions.length > 1 || version || (!online && offer?.online)) && (
          <Field
            label={t("Version to call", "调用的版本")}
            options={[["", t("As Reach chooses", "由 Reach 选择")], ...versions.map((one): Option => [one, one])]}
            value={version}
            onValueChange={(chosen) => edit({ version: chosen })}
          />
        )}
        {asJson && (
          <Field
            label={t("Params, as JSON", "参数（JSON）")}
            rows={6}
            placeholder="{}"
            value={json ?? ""}
            onValueChange={(text) => edit({ json: text })}
          />
        )}
        <ParamFields params={drawn} values={values} problems={problems} onChange={onValues} />
        {offer?.acceptsIntent && (
          <Field label={t("Intent", "意图")} value={draft.intent} onValueChange={(text) => edit({ intent: text })} />
        )}
        {capability.disabled ? (
          <p className="hint">{t("It cannot be called while it is disabled.", "停用期间无法调用。")}</p>
        ) : (
          <button type="submit" className="primary" disabled={call.isPending || isSent}>
            {call.isPending ? t("Waiting…", "等待中…") : submitLabel(isSent, online)}
          </button>
        )}
        {hasFailed && !isAtFields && <Failure error={call.error} />}
        {hasFailed && isInDoubt(call.error) && (
          <p className="hint">
            {t(
              "The call may have been made. Send the form again unchanged to find out: it cannot run twice.",
              "调用可能已经发出。请原样再次提交以确认结果，它不会运行两次。",
            )}
          </p>
        )}
      </form>
      {shown && <Outcome key={shown.callId} first={shown} again={again} />}
    </Card>
  );
}

function riskOfRepeating({ status, mayHaveRun }: Receipt): string {
  if (status === CallStatus.SUCCESS)
    return t("Whatever the last call did is done once more.", "上一次调用所做的事会再做一遍。");
  if (status !== CallStatus.UNKNOWN && !mayHaveRun)
    return t("No provider received the last call.", "没有提供方收到上一次调用。");
  return t(
    "The last call may have had its effect, so this one could do the same thing twice. Ask the provider first.",
    "上一次调用可能已经生效，再次运行可能会重复执行。请先向提供方核实。",
  );
}

function submitLabel(isSent: boolean, online: boolean): string {
  if (isSent) return t("Sent", "已发送");
  return online ? t("Invoke", "调用") : t("Queue until it is online", "排队等待上线");
}
