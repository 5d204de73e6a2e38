import { basename } from "node:path";
import { UnsendableError } from "../../adapters/outcomes.js";
import { type JsonObject, stringifyJson } from "../../base/json.js";
import { ARGUMENT_SLOT } from "../../declarations/slots.js";

/** Fills each `{param}` within its one argument. The program itself is never a param. */
export function fillArguments(argv: string[], params: JsonObject): string[] {
  return argv.map((template, at) => {
    if (at === 0) return template;
    const argument = template.replace(ARGUMENT_SLOT, (_slot, literal, name) => literal ?? textFor(params, name));
    if (argument.startsWith("-") && !template.startsWith("-") && !optionsHaveEnded(argv.slice(0, at))) {
      throw new UnsendableError(
        `The value for ${template} starts with "-", so ${argv[0]} could read it as an option. ` +
          `To allow that, the endpoint's argv needs "--" before it, or the form --name=${template}.`,
      );
    }
    return argument;
  });
}

/** Most programs take options anywhere until `--`; POSIX has printf take none after its format. */
function optionsHaveEnded([program = "", ...before]: string[]): boolean {
  return before.includes("--") || (basename(program) === "printf" && before.length > 0);
}

function textFor(params: JsonObject, name: string): string {
  const value = Object.hasOwn(params, name) ? params[name] : undefined;
  if (value === undefined || value === null) throw new UnsendableError(`The command needs the param ${name}.`);
  const text = typeof value === "string" ? value : stringifyJson(value);
  if (/[\0\p{Surrogate}]/u.test(text)) {
    throw new UnsendableError(`The param ${name} holds a character that no argument can carry.`);
  }
  return text;
}
