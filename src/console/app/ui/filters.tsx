import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { useAddress } from "../lib/address";
import { t } from "../lib/preferences";

/** The values that a filter takes, or whether this person may use it at all. */
type Rule = readonly string[] | boolean;

function problemWith(name: string, value: string, rule: Rule): string | undefined {
  if (!value || rule === true) return undefined;
  if (rule === false) {
    return t(
      `The filter ${name}=${value} is not applied, because you may not use it.`,
      `筛选条件 ${name}=${value} 未生效，因为你无权使用它。`,
    );
  }
  if (rule.includes(value)) return undefined;
  return t(
    `The filter ${name}=${value} is not applied, because it must be one of: ${rule.join(", ")}.`,
    `筛选条件 ${name}=${value} 未生效，其值必须是以下之一：${rule.join("、")}。`,
  );
}

/** Reads filters from the address. One that breaks its rule reads as empty, and the notice says so. */
export function useFilters<Name extends string>(rules: Record<Name, Rule>): [Record<Name, string>, notice: ReactNode] {
  const [get, set] = useAddress();
  const filters = Object.entries<Rule>(rules).map(([name, rule]) => ({
    name,
    problem: problemWith(name, get(name), rule),
  }));
  const values = Object.fromEntries(filters.map(({ name, problem }) => [name, problem ? "" : get(name)]));
  const broken = filters.filter(({ problem }) => problem);
  const notice = broken.length > 0 && (
    <div className="notice warn" role="alert">
      <CircleAlert />
      <div>
        {broken.map(({ name, problem }) => (
          <p key={name}>{problem}</p>
        ))}
      </div>
      <button type="button" onClick={() => set(Object.fromEntries(broken.map(({ name }) => [name, undefined])))}>
        {t("Remove", "移除")}
      </button>
    </div>
  );
  return [values as Record<Name, string>, notice];
}
