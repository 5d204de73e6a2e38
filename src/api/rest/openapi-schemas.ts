import { type DescField, type DescMessage, ScalarType } from "@bufbuild/protobuf";

export type Schema = Record<string, unknown>;

const WELL_KNOWN: Record<string, Schema> = {
  "google.protobuf.Timestamp": { type: "string", format: "date-time" },
  "google.protobuf.Duration": { type: ["number", "string"], description: 'Seconds, or a text such as "30s" or "2h".' },
};

const SCALARS: Partial<Record<ScalarType, Schema>> = {
  [ScalarType.STRING]: { type: "string" },
  [ScalarType.BOOL]: { type: "boolean" },
  [ScalarType.DOUBLE]: { type: "number" },
  [ScalarType.FLOAT]: { type: "number" },
  [ScalarType.UINT32]: { type: "integer", minimum: 0 },
};

export const ref = (name: string): Schema => ({ $ref: `#/components/schemas/${name}` });

export function object(properties: Record<string, Schema>, required?: string[]): Schema {
  return { type: "object", properties, required };
}

/** Turns the contracts' messages into JSON Schema, spelt as REST spells them, and collects those that they refer to. */
export class Components {
  readonly schemas: Record<string, Schema> = {};

  /** Each `x_json` text is the value `x`. */
  properties(message: DescMessage, only?: string[]): Record<string, Schema> {
    const fields = message.fields.filter(({ name }) => !only || only.includes(name));
    return Object.fromEntries(
      fields.map((field) => {
        if (field.name.endsWith("_json")) return [field.name.slice(0, -5), { description: "Any JSON value." }];
        const value = this.#value(field);
        if (field.fieldKind === "map") return [field.name, { type: "object", additionalProperties: value }];
        return [field.name, field.fieldKind === "list" ? { type: "array", items: value } : value];
      }),
    );
  }

  add(message: DescMessage, required?: string[]): Schema {
    if (!this.schemas[message.name]) {
      // First a stand-in, for a message that contains itself.
      this.schemas[message.name] = {};
      this.schemas[message.name] = object(this.properties(message), required);
    }
    return ref(message.name);
  }

  #value(field: DescField): Schema {
    if (field.enum) {
      return { type: "string", enum: field.enum.values.slice(1).map(({ localName }) => localName.toLowerCase()) };
    }
    if (field.message) return WELL_KNOWN[field.message.typeName] ?? this.add(field.message);
    return SCALARS[field.scalar as ScalarType] ?? { type: "integer" };
  }
}
