import type { ReactNode } from "react";
import type { Param } from "../lib/json-text";
import { t } from "../lib/preferences";
import { Field, type Option } from "./forms";

interface ParamFieldsProps {
  params: Param[];
  values: Map<string, string>;
  onChange(values: Map<string, string>): void;
}

/** A field for each of a schema's params. */
export function ParamFields({ params, values, onChange }: ParamFieldsProps): ReactNode {
  return params.map((param) => (
    <Field
      key={param.name}
      label={param.name}
      hint={hintFor(param)}
      options={param.choices && [["", ""], ...param.choices.map((choice): Option => [choice, choice])]}
      required={param.required}
      value={values.get(param.name) ?? ""}
      onValueChange={(value) => onChange(new Map(values).set(param.name, value))}
    />
  ));
}

function hintFor({ type, required, pattern, description }: Param): string {
  return [type, !required && t("optional", "可选"), pattern, description].filter(Boolean).join(" · ");
}
