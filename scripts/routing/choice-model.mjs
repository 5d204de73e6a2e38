// The model is linear, since a ridge classifier over the examples and a neural network for confidence did no better.

const MOST_ROUNDS = 12;
const SETTLED = 0.02;

/**
 * Each case is a choice among options, and an option's odds are the exponential of its weighed evidence plus a fixed
 * offset. With an empty second option that is logistic regression. This lays the evidence out for `fitChoices`.
 *
 * @param {{ weight: number, options: { evidence: Record<string, number>, offset: number, right: boolean }[] }[]} cases
 */
export function tabulate(cases) {
  const names = new Set();
  for (const { options } of cases)
    for (const name in { ...options[0].evidence, ...options.at(-1).evidence }) names.add(name);
  const keys = [...names];
  const columns = new Map(keys.map((key, column) => [key, column]));
  const rows = cases.map(({ options, ...rest }) => {
    const values = new Float32Array(options.length * keys.length);
    for (const [at, { evidence }] of options.entries()) {
      for (const name in evidence) values[at * keys.length + columns.get(name)] = evidence[name];
    }
    return { ...rest, values, options: options.map(({ offset, right }) => ({ offset, right })) };
  });
  return { keys, rows };
}

/**
 * Fits a conditional logit by Newton's method.
 *
 * @param {number} penalty Pulls each weight towards zero, in proportion to the variance of its evidence.
 * @param {Record<string, number>} [near] Weights to start from, which saves rounds and leads to the same result.
 */
export function fitChoices({ keys, rows }, penalty, near) {
  const size = keys.length;
  const totalWeight = rows.reduce((sum, { weight }) => sum + weight, 0);
  const slopesAt = (weights) => {
    const gradient = new Float64Array(size);
    const curvature = keys.map(() => new Float64Array(size));
    for (const { values, options, weight } of rows)
      addCase(values, options, weight / totalWeight, weights, gradient, curvature);
    for (let i = 0; i < size; i++) for (let j = 0; j < i; j++) curvature[j][i] = curvature[i][j];
    return { gradient, curvature };
  };
  const atZero = slopesAt(new Float64Array(size)).curvature;
  const variance = keys.map((key, i) => (key === "constant" ? 0 : atZero[i][i]) + 1e-6);
  const weights = Float64Array.from(keys, (key) => near?.[key] ?? 0);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const { gradient, curvature } = slopesAt(weights);
    for (let i = 0; i < size; i++) {
      gradient[i] -= penalty * variance[i] * weights[i];
      curvature[i][i] += penalty * variance[i];
    }
    const steps = solve(curvature, gradient);
    // The first steps are halved, since far from the optimum a full one overshoots.
    for (const [i, step] of steps.entries()) weights[i] += !near && round < 3 ? step / 2 : step;
    if (steps.every((step) => Math.abs(step) < SETTLED)) break;
  }
  return Object.fromEntries(keys.map((key, i) => [key, Number(weights[i].toFixed(3))]));
}

/** Adds one case's part to the gradient, and to the lower half of the curvature. */
function addCase(values, options, weight, weights, gradient, curvature) {
  const size = weights.length;
  const scores = options.map(({ offset }, at) => {
    let score = offset;
    for (let i = 0; i < size; i++) score += values[at * size + i] * weights[i];
    return score;
  });
  const top = Math.max(...scores);
  const odds = scores.map((score) => Math.exp(score - top));
  const all = odds.reduce((sum, each) => sum + each);
  const right = odds.reduce((sum, each, at) => sum + (options[at].right ? each : 0), 1e-300);
  const mean = new Float64Array(size);
  for (let at = 0; at < options.length; at++) {
    for (let i = 0; i < size; i++) mean[i] += (values[at * size + i] * odds[at]) / all;
  }
  const offCentre = new Float64Array(size);
  for (let at = 0; at < options.length; at++) {
    const chance = odds[at] / all;
    const pull = (options[at].right ? odds[at] / right : 0) - chance;
    for (let i = 0; i < size; i++) {
      offCentre[i] = values[at * size + i] - mean[i];
      gradient[i] += weight * pull * offCentre[i];
    }
    if (chance < 1e-3) continue;
    for (let i = 0; i < size; i++) {
      const [row, factor] = [curvature[i], weight * chance * offCentre[i]];
      for (let j = 0; j <= i; j++) row[j] += factor * offCentre[j];
    }
  }
}

/** Gauss-Jordan elimination, in place, for a positive definite matrix. */
function solve(matrix, vector) {
  for (let pivot = 0; pivot < vector.length; pivot++) {
    for (let row = 0; row < vector.length; row++) {
      if (row === pivot) continue;
      const factor = matrix[row][pivot] / matrix[pivot][pivot];
      for (let column = 0; column < vector.length; column++) matrix[row][column] -= factor * matrix[pivot][column];
      vector[row] -= factor * vector[pivot];
    }
  }
  return vector.map((value, i) => value / matrix[i][i]);
}
