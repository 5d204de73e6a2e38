// Loaded into a server ahead of its own code, this makes it take every resend for a new call.
import { randomUUID } from "node:crypto";
import { isMainThread } from "node:worker_threads";

if (isMainThread) {
  const { Intake } = await import("../../../dist/src/calls/intake/intake.js");
  for (const verb of ["invoke", "dispatch"]) {
    const accept = Intake.prototype[verb];
    Intake.prototype[verb] = function (principal, request, ...rest) {
      return accept.call(this, principal, { ...request, requestId: randomUUID() }, ...rest);
    };
  }
}
