// Loaded into a server ahead of its own code, this makes it take every resend for a new call.
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

const BREAK = `
for (const verb of ["invoke", "dispatch"]) {
  const accept = Intake.prototype[verb];
  Intake.prototype[verb] = function (principal, request, ...rest) {
    return accept.call(this, principal, { ...request, requestId: globalThis.crypto.randomUUID() }, ...rest);
  };
}`;

/** Adds the break to the module that holds the class, which may be a bundle. */
export async function load(url, context, nextLoad) {
  const loaded = await nextLoad(url, context);
  const source = Buffer.from(loaded.source ?? "").toString();
  return /^(export class|var) Intake\b/m.test(source) ? { ...loaded, source: source + BREAK } : loaded;
}

if (isMainThread) register(import.meta.url);
