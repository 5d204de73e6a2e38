/** The share of calls that succeeded. A cancelled call is neither a success nor a failure, so it is left out. */
export function successRate({
  calls,
  successes,
  cancelled,
}: Record<"calls" | "successes" | "cancelled", number>): number | undefined {
  return calls > cancelled ? successes / (calls - cancelled) : undefined;
}
