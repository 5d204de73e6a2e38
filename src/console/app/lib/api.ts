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
import { chosenTenant, type Session, session } from "./session";

const transport = createConnectTransport({ baseUrl: new URL(".", location.href).href, useBinaryFormat: true });

// A server on this machine is there even when the browser believes that it is offline.
export const queries = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: "always", refetchOnReconnect: true, gcTime: 60_000 },
    mutations: { networkMode: "always", gcTime: 0 },
  },
});

export async function send<In extends DescMessage, Out extends DescMessage>(
  method: DescMethodUnary<In, Out>,
  input: MessageInitShape<In>,
  token = session.get().token,
): Promise<MessageShape<Out>> {
  const headers = new Headers();
  if (token) headers.set("authorization", `Bearer ${token}`);
  if (token && chosenTenant) headers.set("reach-tenant", encodeURIComponent(chosenTenant));
  try {
    return (await transport.unary(method, undefined, undefined, headers, input)).message;
  } catch (error) {
    const refused = ConnectError.from(error).code === Code.Unauthenticated;
    if (refused && token && token === session.get().token) forgetToken("token");
    throw error;
  }
}

export function forgetToken(ended?: Session["ended"]): void {
  session.set({ ended });
  queries.clear();
}

interface Polling<Data> {
  enabled?: boolean;
  /** How soon to ask again, given the last answer. A hidden tab asks nothing. */
  everyMs?: number | false | ((data: Data | undefined) => number | false);
}

/** Reads from the server. While the input changes, the answer before stays on the page. */
export function useAnswer<In extends DescMessage, Out extends DescMessage>(
  method: DescMethodUnary<In, Out>,
  input: MessageInitShape<In>,
  { enabled, everyMs = 10_000 }: Polling<MessageShape<Out>> = {},
): UseQueryResult<MessageShape<Out>> {
  return useQuery<MessageShape<Out>>({
    queryKey: [method.parent.name, method.name, input],
    queryFn: () => send(method, input),
    enabled,
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: everyMs !== false,
    refetchInterval: ({ state }) => (typeof everyMs === "function" ? everyMs(state.data) : everyMs),
  });
}

/** Changes something, and then reads again whatever the page shows. */
export function useAction<Result, Input = void>(
  run: (input: Input) => Promise<Result>,
): UseMutationResult<Result, Error, Input> {
  return useMutation({ mutationFn: run, onSettled: () => void queries.invalidateQueries() });
}

export function refusalOf(error: unknown): Refusal | undefined {
  return ConnectError.from(error).findDetails(RefusalSchema)[0];
}
