/** The way from a document to one of its values. */
export type Path = readonly (string | number)[];

/** Spells a path as `items[0].sku`. */
export function formatPath(path: Path): string {
  return path.map((step, at) => (typeof step === "number" ? `[${step}]` : at === 0 ? step : `.${step}`)).join("");
}

/** Reads a member that the value itself has, so that `constructor` is a key like any other. */
export function member(value: unknown, key: string | number): unknown {
  if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
  return (value as Record<string | number, unknown>)[key];
}

/** The steps of a JSON Pointer, such as `/items/0/sku`. */
export function pointerSteps(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** Notes one thing that is wrong at a path. */
export type Report = (path: Path, message: string, suggestion?: string) => void;
