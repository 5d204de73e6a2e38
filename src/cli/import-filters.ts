import { fitsWildcard } from "../adapters/wildcard.js";
import { UserError } from "../base/errors.js";
import type { SourceItem } from "../declarations/importers/imported.js";
import { nearNames } from "../declarations/names.js";

export type FilterFlags = Partial<Record<keyof typeof FILTERS, string[]>>;

const namesOf = ({ names }: SourceItem): string[] => names;
const fitsAnyCase = (wanted: string, value: string): boolean => fitsWildcard(wanted.toLowerCase(), value.toLowerCase());

const FILTERS = {
  tag: { valuesOf: ({ tags = [] }: SourceItem): string[] => tags, fits: fitsAnyCase },
  path: {
    valuesOf: ({ path }: SourceItem): string[] => (path ? [path] : []),
    fits: (wanted: string, path: string): boolean =>
      fitsWildcard(wanted, path) || fitsWildcard(`${wanted.replace(/\/$/, "")}/*`, path),
  },
  method: { valuesOf: ({ method }: SourceItem): string[] => (method ? [method] : []), fits: fitsAnyCase },
  name: { valuesOf: namesOf, fits: fitsWildcard },
  exclude: { valuesOf: namesOf, fits: fitsWildcard },
};

/**
 * Chooses the items that match one value of each filter. A value that matches nothing is refused. Either it is a
 * mistake or the source has changed, and in both cases a later `apply --prune` would delete the capabilities that were
 * meant.
 */
export function createSelector(flags: FilterFlags): (items: SourceItem[]) => SourceItem[] {
  return (items) => {
    let chosen = items;
    for (const [flag, { valuesOf, fits }] of Object.entries(FILTERS)) {
      const known = new Set(items.flatMap(valuesOf));
      const fitsSome = (wanted: string): boolean => [...known].some((value) => fits(wanted, value));
      // Commas separate several values, unless a tag or a path itself contains a comma.
      const all = flags[flag as keyof FilterFlags]?.flatMap((one) => (fitsSome(one) ? one : one.split(/ *, */)));
      if (!all) continue;
      const unknown = all.find((wanted) => !fitsSome(wanted));
      if (unknown !== undefined) throw new UserError(`--${flag} ${unknown} matches nothing. ${hint(unknown, known)}`);
      const isNamed = (item: SourceItem): boolean =>
        valuesOf(item).some((value) => all.some((wanted) => fits(wanted, value)));
      chosen = chosen.filter((item) => isNamed(item) !== (flag === "exclude"));
    }
    return chosen;
  };
}

function hint(wanted: string, known: Set<string>): string {
  const [near] = nearNames(wanted, known, 1);
  if (near) return `Did you mean ${near.name}?`;
  const some = [...known].slice(0, 10).join(", ") || "none";
  return `The source has ${some}${known.size > 10 ? ` and ${known.size - 10} more` : ""}.`;
}
