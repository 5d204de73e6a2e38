import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";

type Field = [number: number, value: number | string | Uint8Array];
type Values = Float32Array | Uint8Array;

export interface GraphWriter {
  /** Adds a constant, and returns its name. */
  constant(values: Values, shape?: number[]): string;
  /** Adds an operator of ONNX Runtime's own set, and returns the name of its output. */
  fused(operator: string, inputs: string[], attributes?: Record<string, number>): string;
  finish(input: string, output: string): Uint8Array;
}

const FUSED_DOMAIN = "com.microsoft";
const FLOAT = 1;
const UINT8 = 2;

/** Writes the few messages of onnx.proto that an encoder needs. The numbers are that file's field numbers. */
export function createGraphWriter(): GraphWriter {
  const graph: Field[] = [];
  const nextName = (): string => `v${graph.length}`;
  const floatTensor = (name: string): Uint8Array => message([1, name], [2, message([1, message([1, FLOAT])])]);
  const attribute = ([name, value]: [string, number]): Field => [
    5,
    Number.isInteger(value) ? message([1, name], [3, value], [20, 2]) : message([1, name], [2, value], [20, 1]),
  ];

  return {
    constant(values, shape = [values.length]) {
      const name = nextName();
      const type = values instanceof Float32Array ? FLOAT : UINT8;
      const bytes = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
      graph.push([5, message(...shape.map((size): Field => [1, size]), [2, type], [8, name], [9, bytes])]);
      return name;
    },
    fused(operator, inputs, attributes = {}) {
      const name = nextName();
      const fields = [...inputs.map((input): Field => [1, input]), ...Object.entries(attributes).map(attribute)];
      graph.push([1, message(...fields, [2, name], [4, operator], [7, FUSED_DOMAIN])]);
      return name;
    },
    finish: (input, output) =>
      message(
        [1, 8],
        [7, message(...graph, [2, "encoder"], [11, floatTensor(input)], [12, floatTensor(output)])],
        [8, message([2, 17])],
        [8, message([1, FUSED_DOMAIN], [2, 1])],
      ),
  };
}

function message(...fields: Field[]): Uint8Array {
  const writer = new BinaryWriter();
  for (const [number, value] of fields) {
    if (typeof value === "string") writer.tag(number, WireType.LengthDelimited).string(value);
    else if (typeof value !== "number") writer.tag(number, WireType.LengthDelimited).bytes(value);
    else if (Number.isInteger(value)) writer.tag(number, WireType.Varint).uint32(value);
    else writer.tag(number, WireType.Bit32).float(value);
  }
  return writer.finish();
}
