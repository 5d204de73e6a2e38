const MOST_ALIKE = 3;
const MOST_NAMED = 5;

/** Lists a few names, and counts the rest. */
export function someOf(names: string[]): string {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/** If many capabilities have the same warning apart from their names, it is given once, with a list of the others. */
export function sumUpWarnings(plans: { name: string; warnings: string[] }[]): string[] {
  const groups = new Map<string, { name: string; warning: string }[]>();
  for (const { name, warnings } of plans) {
    for (const warning of warnings) {
      const rest = warning.replaceAll(name, "");
      const group = groups.get(rest) ?? [];
      group.push({ name, warning });
      groups.set(rest, group);
    }
  }
  return [...groups.values()].flatMap((group) => {
    if (group.length <= MOST_ALIKE) return group.map(({ warning }) => warning);
    return `${group[0]?.warning} The same holds for ${someOf(group.slice(1).map(({ name }) => name))}.`;
  });
}
