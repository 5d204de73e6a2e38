import { createRequire } from "node:module";
import type { CountryCode, MetadataJson } from "libphonenumber-js/core";

/** What we read of libphonenumber's plans. Its types leave these methods out, so a test compares us with its parser. */
interface Plan {
  nationalNumberPattern(): string;
  type(name: "MOBILE" | "FIXED_LINE"): { pattern(): string };
}

/** Patterns for numbers without their calling code or leading zero. */
export interface NumberingPlans {
  byCallingCode: Map<string, RegExp>;
  cnMobile: RegExp;
  cnLandline: RegExp;
  usAssigned: RegExp;
}

let plans: NumberingPlans | undefined;

/**
 * Loads libphonenumber at first use, and compiles its patterns once. Its parser compiles them for each number, which
 * takes about 30 µs.
 */
export function numberingPlans(): NumberingPlans {
  plans ??= readPlans();
  return plans;
}

function readPlans(): NumberingPlans {
  const require = createRequire(import.meta.url);
  const { Metadata } = require("libphonenumber-js/core") as typeof import("libphonenumber-js/core");
  const json = require("libphonenumber-js/metadata.max.json") as MetadataJson;
  const metadata = new Metadata(json);
  const planOf = (country: CountryCode): Plan => {
    metadata.selectNumberingPlan(country);
    return metadata.numberingPlan as unknown as Plan;
  };
  const whole = (...patterns: string[]): RegExp => new RegExp(`^(?:${patterns.join("|")})$`);
  return {
    byCallingCode: new Map(
      Object.entries(json.country_calling_codes).map(([code, countries]) => [
        code,
        whole(...countries.map((country) => planOf(country).nationalNumberPattern())),
      ]),
    ),
    cnMobile: whole(planOf("CN").type("MOBILE").pattern()),
    cnLandline: whole(planOf("CN").type("FIXED_LINE").pattern()),
    usAssigned: whole(planOf("US").type("FIXED_LINE").pattern()),
  };
}
