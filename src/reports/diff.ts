import type { Principal } from "../access/principal.js";
import { type MovedIntent, type ReplayParts, replayIntents } from "../calls/intake/replay.js";
import type { SourceFile } from "../declarations/types.js";
import { type ApplyParts, applyFiles } from "../registry/apply.js";
import { type Difference, findDifferences } from "../registry/diff/differences.js";
import { FairTurns } from "../registry/fair-turns.js";
import { isIndexUnavailable } from "../registry/holds.js";
import { type Proposal, proposedCapabilities } from "../registry/proposal.js";

export type DiffParts = ApplyParts & ReplayParts;

export interface DiffOptions {
  prune: boolean;
  intents?: number;
  signal: AbortSignal;
  onProgress(stage: string, done: number, total: number): void;
}

export interface Diff {
  differences: Difference[];
  moved: MovedIntent[];
  replayed: number;
  warnings: string[];
}

const DEFAULT_INTENTS = 200;
/** A replay holds a second index of its tenant in memory. */
const replays = new FairTurns(2);

/** What applying the files would change, for callers too. */
export async function diffFiles(
  parts: DiffParts,
  principal: Principal,
  files: SourceFile[],
  { intents: limit = DEFAULT_INTENTS, ...options }: DiffOptions,
): Promise<Diff> {
  const { signal, onProgress } = options;
  let proposal!: Proposal;
  const { changes, warnings } = await applyFiles(parts, principal, files, {
    ...options,
    dryRun: true,
    onProposal: (foreseen) => {
      proposal = foreseen;
    },
  });
  const proposed = await proposedCapabilities(parts.catalogue, principal.tenant, proposal);
  const differences = await findDifferences(parts, principal, proposal, proposed, changes);
  const diff: Diff = { differences, warnings, moved: [], replayed: 0 };
  if (differences.length === 0) return diff;
  try {
    const replay = await replays.run(principal, signal, () =>
      replayIntents(
        parts,
        principal,
        { proposed, policy: proposal.policy },
        { limit, signal, onProgress: (done, total) => onProgress("replaying", done, total) },
      ),
    );
    return { ...diff, ...replay };
  } catch (error) {
    if (!isIndexUnavailable(error)) throw error;
    return { ...diff, warnings: [...warnings, "The index is unavailable, so no intents were replayed."] };
  }
}
