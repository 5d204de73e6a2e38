/** From the values of one dimension, a value for each token, to one number. In the order in which flags join them. */
const MODES = {
  cls: (values) => values[0] as number,
  max: (values) => Math.max(...values),
  mean: (values) => total(values) / values.length,
  mean_sqrt_len_tokens: (values) => total(values) / Math.sqrt(values.length),
  weightedmean: (values) => total(values.map((value, at) => value * (at + 1))) / total(values.map((_, at) => at + 1)),
  lasttoken: (values) => values.at(-1) as number,
} satisfies Record<string, (values: number[]) => number>;

export type PoolingMode = keyof typeof MODES;

const FLAGS: Record<string, PoolingMode> = {
  pooling_mode_cls_token: "cls",
  pooling_mode_max_tokens: "max",
  pooling_mode_mean_tokens: "mean",
  pooling_mode_mean_sqrt_len_tokens: "mean_sqrt_len_tokens",
  pooling_mode_weightedmean_tokens: "weightedmean",
  pooling_mode_lasttoken: "lasttoken",
};

const total = (values: number[]): number => values.reduce((sum, value) => sum + value, 0);

/** Reads sentence-transformers' `pooling_mode`, or the flags of its earlier versions. */
export function poolingModes(config: Record<string, unknown>): PoolingMode[] {
  const unknownFlags = Object.keys(config).filter((key) => /^pooling_mode_/.test(key) && config[key] && !FLAGS[key]);
  const flagged = [...Object.entries(FLAGS).flatMap(([flag, mode]) => (config[flag] ? mode : [])), ...unknownFlags];
  const modes = [config.pooling_mode ?? flagged].flat().map(String);
  const unknown = modes.find((mode) => !Object.hasOwn(MODES, mode));
  if (unknown !== undefined)
    throw new Error(`it pools by "${unknown}", which is none of ${Object.keys(MODES).join(", ")}`);
  return modes.length > 0 ? (modes as PoolingMode[]) : ["mean"];
}

/** `states` holds `width` numbers for each token. The results of several modes are joined. */
export function pool(modes: PoolingMode[], states: Float32Array, width: number): Float32Array {
  const vector = new Float32Array(modes.length * width);
  for (let dimension = 0; dimension < width; dimension++) {
    const values: number[] = [];
    for (let at = dimension; at < states.length; at += width) values.push(states[at] as number);
    for (const [index, mode] of modes.entries()) vector[index * width + dimension] = MODES[mode](values);
  }
  return vector;
}

/** The result has the same direction as the mean, and is several times quicker to compute. */
export function sumOfStates(states: Float32Array, width: number): Float32Array {
  const vector = states.slice(0, width);
  for (let i = width; i < states.length; i++) (vector[i % width] as number) += states[i] as number;
  return vector;
}
