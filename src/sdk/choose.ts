import { invalid } from "./arguments.js";
import type { RefusedError } from "./errors.js";
import type { Choose } from "./types.js";
import { unlessAborted } from "./unless-aborted.js";

/** The capability that `choose` picks among the candidates of an `ambiguous` refusal, which is thrown if it picks none. */
export async function chosenCapability(choose: Choose, refusal: RefusedError, signal?: AbortSignal): Promise<string> {
  const { candidates, requestId } = refusal;
  const names = candidates.map(({ capability }) => capability);
  if (names.length === 0) throw refusal;
  const choice = await unlessAborted(() => choose([...candidates]), signal, requestId);
  if (choice === undefined || choice === null) throw refusal;
  const name = typeof choice === "string" ? choice : choice.capability;
  // A model may answer with a name that it was not offered.
  if (names.includes(name)) return name;
  const message = `choose must return one of the candidates (${names.join(", ")}) or nothing, not ${name ?? choice}`;
  throw Object.assign(invalid("choose", message), { requestId });
}
