import type { FieldProblem } from "@gen/errors_pb";
import type { ReactNode } from "react";
import { fieldsOf, type Param, type Values } from "../lib/params";
import { t } from "../lib/preferences";
import { Field, type Option } from "./forms";

interface ParamFieldsProps {
  params: Param[];
  values: Values;
  /** What the server found wrong. Each is shown at its field. */
  problems?: FieldProblem[];
  onChange(values: Values): void;
}

/** A field for each of a schema's params. */
export function ParamFields({ params, values, problems = [], onChange }: ParamFieldsProps): ReactNode {
  return fieldsOf(params).map((param) => (
    <Field
      key={param.path}
      label={param.path}
      hint={hintFor(param)}
      error={describeProblems(problems.filter((problem) => isAbout(problem, param)))}
      options={param.choices && [["", ""], ...param.choices.map((choice): Option => [choice, choice])]}
      required={param.required && !param.types.includes("null")}
      // A browser neither saves a one-time code nor fills a saved password into it.
      {...(param.secret && { type: "password", autoComplete: "one-time-code" })}
      value={values.get(param.path) ?? ""}
      onValueChange={(value) => onChange(new Map(values).set(param.path, value))}
    />
  ));
}

export function isAbout({ field }: FieldProblem, { path }: Param): boolean {
  return field === path || field.startsWith(`${path}.`) || field.startsWith(`${path}[`);
}

export function describeProblems(problems: FieldProblem[]): string {
  const describe = ({ field, message, suggestion }: FieldProblem): string =>
    `${field} ${message}${suggestion && t(` (perhaps ${suggestion})`, `（也许是 ${suggestion}）`)}`.trim();
  return problems.map(describe).join("; ");
}

function hintFor({ types, required, secret, pattern, description }: Param): string {
  const type = types.join(t(" or ", " 或 ")) || (pattern ? "string" : "JSON");
  const notes = [!required && t("optional", "可选"), secret && t("secret", "保密")];
  return [type, ...notes, pattern, description].filter(Boolean).join(" · ");
}
