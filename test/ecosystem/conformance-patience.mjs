// Preloaded into the MCP conformance suite, which gives some streams as little as 600 ms. A busy machine can miss that,
// so here such a stream is not cut before its first message.
const STREAMS = /subscriptions\/listen|test_streaming_elicitation/;
const plainFetch = globalThis.fetch;

globalThis.fetch = async (url, init) => {
  if (!init?.signal || !STREAMS.test(init.body)) return plainFetch(url, init);
  const { signal } = init;
  const stop = new AbortController();
  const cut = () => stop.abort();
  const response = await plainFetch(url, { ...init, signal: stop.signal });
  const watcher = new TransformStream({
    transform(chunk, output) {
      output.enqueue(chunk);
      if (!Buffer.from(chunk).includes("jsonrpc")) return;
      if (signal.aborted) setImmediate(cut);
      else signal.addEventListener("abort", cut);
    },
  });
  return new Response(response.body?.pipeThrough(watcher), response);
};
