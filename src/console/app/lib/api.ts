import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { type Refusal, RefusalSchema } from "@gen/errors_pb";
import {
  keepPreviousData,
  QueryClient,
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import { useRef } from "react";
import { chosenTenant, type Session, session } from "./session";
import { createStore } from "./store";

const transport = createConnectTransport({ baseUrl: new URL(".", location.href).href, useBinaryFormat: true });

// A server on this machine is there even when the browser believes that it is offline.
export const queries = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: "always", refetchOnReconnect: true, gcTime: 60_000 },
    mutations: { networkMode: "always", gcTime: 0 },
  },
});

const DEADLINE_MS = 20_000;
/** After this share of its deadline, a request counts as overdue. */
const OVERDUE_SHARE = 0.2;

/** How many requests have waited much longer than a working server needs. */
const overdue = createStore(0, () => {});

interface Sending {
  token?: string;
  /** The request is about the sign-in itself, and must work whatever tenant the address names. */
  ownTenant?: boolean;
  /** How long to wait, beyond the `timeoutMs` for which the request itself asks the server to wait. */
  deadlineMs?: number;
}

export async function send<In extends DescMessage, Out extends DescMessage>(
  method: DescMethodUnary<In, Out>,
  input: MessageInitShape<In>,
  { token = session.get().token, ownTenant, deadlineMs = DEADLINE_MS }: Sending = {},
): Promise<MessageShape<Out>> {
  const headers = new Headers();
  if (token) headers.set("authorization", `Bearer ${token}`);
  if (token && !ownTenant && chosenTenant()) headers.set("reach-tenant", encodeURIComponent(chosenTenant()));
  const waitMs = "timeoutMs" in input ? Number(input.timeoutMs ?? 0) : 0;
  const stopCounting = countWhenOverdue(waitMs + deadlineMs * OVERDUE_SHARE);
  try {
    // The server is not told of the deadline, so that it finishes what it has begun.
    return (await transport.unary(method, AbortSignal.timeout(waitMs + deadlineMs), undefined, headers, input)).message;
  } catch (error) {
    const refused = ConnectError.from(error).code === Code.Unauthenticated;
    if (refused && token && token === session.get().token) forgetToken("token");
    throw error;
  } finally {
    stopCounting();
  }
}

function countWhenOverdue(afterMs: number): () => void {
  let counted = false;
  const timer = setTimeout(() => {
    counted = true;
    overdue.set(overdue.get() + 1);
  }, afterMs);
  return () => {
    clearTimeout(timer);
    if (counted) overdue.set(overdue.get() - 1);
  };
}

export function useIsOverdue(): boolean {
  return overdue.use() > 0;
}

/** False while the page shows an old answer, because the server fails or does not answer. */
export function useIsCurrent({ isSuccess }: UseQueryResult<unknown>): boolean {
  return !useIsOverdue() && isSuccess;
}

export function forgetToken(ended?: Session["ended"]): void {
  session.set({ ended });
  queries.clear();
}

interface Polling<Data> extends Pick<Sending, "ownTenant"> {
  enabled?: boolean;
  /** How soon to ask again, given the last answer. A hidden tab asks nothing. */
  everyMs?: number | false | ((data: Data | undefined) => number | false);
}

/** Reads from the server. When the input changes, the previous answer stays on the page until the new one comes. */
export function useAnswer<In extends DescMessage, Out extends DescMessage>(
  method: DescMethodUnary<In, Out>,
  input: MessageInitShape<In>,
  { enabled, everyMs = 10_000, ownTenant }: Polling<MessageShape<Out>> = {},
): UseQueryResult<MessageShape<Out>> {
  return useQuery<MessageShape<Out>>({
    queryKey: [method.parent.name, method.name, input],
    queryFn: () => send(method, input, { ownTenant }),
    enabled,
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: everyMs !== false,
    refetchInterval: ({ state }) => (typeof everyMs === "function" ? everyMs(state.data) : everyMs),
  });
}

/** Makes a change, and then reloads the page's data. A second request while it runs shares the first one's result. */
export function useAction<Result, Input = void>(
  run: (input: Input) => Promise<Result>,
): UseMutationResult<Result, Error, Input> {
  const running = useRef<Promise<Result>>(undefined);
  function runOnce(input: Input): Promise<Result> {
    running.current ??= run(input).finally(() => {
      running.current = undefined;
    });
    return running.current;
  }
  return useMutation({ mutationFn: runOnce, onSettled: () => void queries.invalidateQueries() });
}

/** The server answered, but what the person asked for did not happen. The message is shown to them. */
export class NotDone extends Error {}

export function refusalOf(error: unknown): Refusal | undefined {
  return ConnectError.from(error).findDetails(RefusalSchema)[0];
}
