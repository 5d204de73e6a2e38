import type { ReactNode } from "react";
import { useAddress } from "../lib/address";
import { useFilters } from "./filters";
import { type Option, Segments } from "./forms";

interface Choice {
  value: string;
  control: ReactNode;
  /** Says so when the address holds a value that is not among the options. */
  notice: ReactNode;
}

/** One of a few options, such as a period, kept in the address. */
export function useChoice(name: string, label: string, options: Option[], usual: string): Choice {
  const [, set] = useAddress();
  const [chosen, notice] = useFilters({ [name]: options.map(([option]) => option) });
  const value = chosen[name] || usual;
  const control = <Segments label={label} options={options} value={value} onChange={(next) => set({ [name]: next })} />;
  return { value, control, notice };
}
