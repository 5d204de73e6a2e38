import { Reason } from "@gen/errors_pb";
import { InvokeService, type Receipt } from "@gen/invoke_pb";
import type { Capability } from "@gen/registry_pb";
import { type ReactNode, useRef, useState } from "react";
import { Link } from "react-router";
import { v4 as randomId } from "uuid";
import { refusalOf, send, useAction, useAnswer } from "../../lib/api";
import { duration } from "../../lib/format";
import { composeParams, paramsOf } from "../../lib/params";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { Json } from "../../ui/code";
import { Field, type Option, Segments, type Typed, typedInto } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { callAddress, isOpen, Status } from "../../ui/marks";
import { ParamFields } from "../../ui/param-fields";
import { Failure } from "../../ui/states";
import { OpenQuestion } from "../calls/question";

const WAIT_MS = 15_000;

export function TryForm({ capability }: { capability: Capability }): ReactNode {
  const { agent } = useMe();
  const { name } = capability;
  const [version, setVersion] = useState("");
  const enabled = capability.offers.flatMap((one) => (one.disabled ? [] : one.version));
  // A chosen version stays on the list when its offer goes, so the call never loses its pin unseen.
  const versions = [...new Set([...enabled, version])].filter(Boolean);
  const offers = capability.offers.filter((one) => !version || one.version === version);
  const online = version ? offers.some((one) => one.online) : capability.online;
  const offer = offers.find((one) => one.online) ?? offers[0];
  const params = paramsOf(offer?.inputSchemaJson ?? "");
  const [values, setValues] = useState(new Map<string, string>());
  const [json, setJson] = useState<string>();
  const asJson = json !== undefined || params.length === 0;
  // While it is in doubt whether a call was accepted, sending the same again is a resend, which cannot run twice.
  const inDoubt = useRef<{ payload: string; requestId: string }>(undefined);

  const call = useAction(async (typed: Typed) => {
    const paramsJson = asJson ? (json ?? "").trim() : composeParams(params, values);
    const wanted = { capability: name, version, paramsJson, intent: typed("intent"), ticket: typed("ticket") };
    const payload = JSON.stringify(wanted);
    if (inDoubt.current?.payload !== payload) inDoubt.current = { payload, requestId: randomId() };
    const request = { ...wanted, requestId: inDoubt.current.requestId };
    const { receipt } = await (online
      ? send(InvokeService.method.invoke, { ...request, timeoutMs: WAIT_MS })
      : send(InvokeService.method.dispatch, request));
    inDoubt.current = undefined;
    return receipt as Receipt;
  });

  const modes: Option[] = [
    ["form", t("Form", "表单")],
    ["json", "JSON"],
  ];
  const approval = refusalOf(call.error)?.reason === Reason.TICKET_REQUIRED;
  return (
    <Card
      title={t("Try it", "试调用")}
      hint={t(`A real call, made as ${agent}.`, `以 ${agent} 的身份发起真实调用。`)}
      actions={
        params.length > 0 && (
          <Segments
            label={t("Params as", "参数形式")}
            options={modes}
            value={asJson ? "json" : "form"}
            onChange={(mode) => setJson(mode === "json" ? composeParams(params, values) : undefined)}
          />
        )
      }
    >
      <form
        className="stack padded"
        onSubmit={(event) => {
          event.preventDefault();
          call.mutate(typedInto(event.currentTarget));
        }}
      >
        {(versions.length > 1 || version || (!online && offer?.online)) && (
          <Field
            label={t("Version to call", "调用的版本")}
            options={[["", t("As Reach chooses", "由 Reach 选择")], ...versions.map((one): Option => [one, one])]}
            value={version}
            onValueChange={setVersion}
          />
        )}
        {asJson ? (
          <Field
            label={t("Params, as JSON", "参数（JSON）")}
            rows={6}
            placeholder="{}"
            value={json ?? ""}
            onValueChange={setJson}
          />
        ) : (
          <ParamFields params={params} values={values} onChange={setValues} />
        )}
        {offer?.acceptsIntent && <Field name="intent" label={t("Intent", "意图")} />}
        {(offer?.requiresTicket || approval) && (
          <Field
            name="ticket"
            label={t("Ticket", "票据")}
            hint={t("Leave it empty to ask for an approval.", "留空即发起审批申请。")}
          />
        )}
        <button type="submit" className="primary" disabled={call.isPending}>
          {call.isPending
            ? t("Waiting…", "等待中…")
            : online
              ? t("Invoke", "调用")
              : t("Queue until it is online", "排队等待上线")}
        </button>
        {call.isError && <Failure error={call.error} />}
      </form>
      {call.data && <Outcome key={call.data.callId} first={call.data} />}
    </Card>
  );
}

/** Follows the call to its end, through any questions. */
function Outcome({ first }: { first: Receipt }): ReactNode {
  const { data } = useAnswer(
    InvokeService.method.getCall,
    { call: { case: "callId", value: first.callId } },
    { enabled: isOpen(first), everyMs: (latest) => isOpen(latest?.receipt ?? first) && 1_000 },
  );
  const receipt = data?.receipt ?? first;
  const { status, elapsedMs, version, callId, error, contentJson } = receipt;
  const facts = [elapsedMs > 0 && duration(elapsedMs), version && t(`version ${version}`, `版本 ${version}`)];
  return (
    <div className="stack padded">
      <div className="row" role="status">
        <Status status={status} />
        <span className="hint grow">{facts.filter(Boolean).join(" · ")}</span>
        <Link to={callAddress(callId)}>{t("Open the call", "查看调用详情")}</Link>
      </div>
      {error && <p className="notice bad">{error.message || error.reason}</p>}
      <OpenQuestion receipt={receipt} />
      {contentJson && <Json text={contentJson} />}
    </div>
  );
}
