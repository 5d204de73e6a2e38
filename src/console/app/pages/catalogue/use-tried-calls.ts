import { Reason } from "@gen/errors_pb";
import { InvokeService, type Receipt } from "@gen/invoke_pb";
import { useState } from "react";
import { v5 as derivedId, v4 as randomId } from "uuid";
import { refusalOf, send } from "../../lib/api";

/** A slower call is followed by its id, so that it can be cancelled. */
const WAIT_MS = 1_000;

export interface FilledForm {
  version: string;
  paramsJson: string;
  intent: string;
}

interface TriedCalls {
  /** The call that this very form has made. */
  made?: Receipt;
  latest?: Receipt;
  /** However often it is repeated, the form makes one call. */
  submit(): Promise<void>;
  /** Makes one more call of the same form. Repeating it makes no third. */
  runAgain(): Promise<void>;
}

/**
 * A request's id is derived from the form and a random salt, so sending the same form again is a resend. Only
 * `runAgain` changes the salt. While an answer is missing, the salt outlasts the page.
 */
export function useTriedCalls(capability: string, form: FilledForm, online: boolean): TriedCalls {
  const key = `reach.try.${capability}`;
  const [salt, setSalt] = useState(() => sessionStorage.getItem(key) ?? randomId());
  const [receipts, setReceipts] = useState<Receipt[]>([]);
  const idWith = (one: string): string => derivedId(JSON.stringify(form), one);

  async function call(withSalt: string): Promise<void> {
    const request = { ...form, capability, requestId: idWith(withSalt), waitForApproval: true };
    const wasInDoubt = sessionStorage.getItem(key) === withSalt;
    setSalt(withSalt);
    sessionStorage.setItem(key, withSalt);
    try {
      const { receipt } = await (online
        ? send(InvokeService.method.invoke, { ...request, timeoutMs: WAIT_MS })
        : send(InvokeService.method.dispatch, request));
      sessionStorage.removeItem(key);
      setReceipts((earlier) => [...earlier, receipt as Receipt]);
    } catch (error) {
      if (!wasInDoubt && !isInDoubt(error)) sessionStorage.removeItem(key);
      throw error;
    }
  }

  const requestId = idWith(salt);
  return {
    made: receipts.find((one) => one.requestId === requestId),
    latest: receipts.at(-1),
    submit: () => call(salt),
    runAgain: () => call(derivedId("again", salt)),
  };
}

/** Whether the call may have been accepted although its request failed. */
export function isInDoubt(error: unknown): boolean {
  const reason = refusalOf(error)?.reason;
  return reason === undefined || reason === Reason.ACCEPTANCE_UNKNOWN;
}
