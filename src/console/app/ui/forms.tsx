import { Field as BaseField } from "@base-ui/react/field";
import { Toggle } from "@base-ui/react/toggle";
import { ToggleGroup } from "@base-ui/react/toggle-group";
import { type ComponentProps, type ReactNode, useEffect, useRef } from "react";
import { useSearchParams } from "react-router";
import { useAddress } from "../lib/address";
import { queries } from "../lib/api";
import { t } from "../lib/preferences";

export type Option = [value: string, label: string];

interface FieldProps extends Omit<ComponentProps<typeof BaseField.Control>, "className"> {
  label: string;
  hint?: string;
  /** What is wrong with the value. */
  error?: string;
  options?: Option[];
  /** Makes it a box for JSON or other long text. */
  rows?: number;
  className?: string;
}

export function Field({ label, hint, error, options, rows, className = "", ...control }: FieldProps): ReactNode {
  const choices = options?.map(([value, text]) => (
    <option key={value} value={value}>
      {text}
    </option>
  ));
  const element = options ? <select>{choices}</select> : rows ? <textarea rows={rows} /> : undefined;
  return (
    <BaseField.Root className={`field ${className}`} invalid={Boolean(error)}>
      <BaseField.Label>{label}</BaseField.Label>
      <BaseField.Control autoComplete="off" autoCapitalize="off" spellCheck={false} render={element} {...control} />
      {error && (
        <BaseField.Error match className="field-error">
          {error}
        </BaseField.Error>
      )}
      {hint && <BaseField.Description className="hint">{hint}</BaseField.Description>}
    </BaseField.Root>
  );
}

export type Typed = (name: string) => string;

export function typedInto(form: HTMLFormElement): Typed {
  const data = new FormData(form);
  return (name) => String(data.get(name) ?? "").trim();
}

/** A form whose fields are the address's values of the same names. Submitted unchanged, it reads again. */
export function Filters({ submit, children }: { submit?: string; children: ReactNode }): ReactNode {
  const form = useRef<HTMLFormElement>(null);
  const [params] = useSearchParams();
  const [, set] = useAddress();
  const controls = (): HTMLInputElement[] => [...(form.current?.querySelectorAll<HTMLInputElement>("[name]") ?? [])];
  // biome-ignore lint/correctness/useExhaustiveDependencies: `controls` only reads the ref
  useEffect(() => {
    for (const control of controls()) control.value = params.get(control.name) ?? "";
  }, [params]);
  return (
    <form
      ref={form}
      className="filters"
      onChange={({ target, currentTarget }) => target instanceof HTMLSelectElement && currentTarget.requestSubmit()}
      onSubmit={(event) => {
        event.preventDefault();
        const values = controls().map(({ name, value }) => [name, value.trim()] as const);
        const same = !params.has("page") && values.every(([name, value]) => value === (params.get(name) ?? ""));
        if (same) void queries.invalidateQueries();
        else set(Object.fromEntries(values));
      }}
    >
      {children}
      <button type="submit" className={submit && "primary"}>
        {submit ?? t("Filter", "筛选")}
      </button>
    </form>
  );
}

interface SegmentsProps {
  label: string;
  options: Option[];
  value: string;
  onChange(value: string): void;
}

export function Segments({ label, options, value, onChange }: SegmentsProps): ReactNode {
  return (
    <ToggleGroup
      className="segments"
      aria-label={label}
      value={[value]}
      onValueChange={([chosen]) => chosen && onChange(chosen)}
    >
      {options.map(([option, text]) => (
        <Toggle key={option} value={option}>
          {text}
        </Toggle>
      ))}
    </ToggleGroup>
  );
}
