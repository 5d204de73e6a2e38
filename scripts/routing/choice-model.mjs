/**
 * Fits a conditional logit by Newton's method: each case is a choice among options, and an option's odds are the
 * exponential of its weighed evidence plus a fixed offset. With an empty second option it is logistic regression.
 *
 * @param {{ weight: number, options: { evidence: Record<string, number>, offset: number, right: boolean }[] }[]} cases
 * @param {number} penalty Pulls each weight towards zero, in proportion to the variance of its evidence.
 */
export function fitChoices(cases, penalty) {
  const names = new Set();
  for (const { options } of cases) for (const { evidence } of options) for (const name in evidence) names.add(name);
  const keys = [...names];
  const size = keys.length;
  const totalWeight = cases.reduce((sum, { weight }) => sum + weight, 0);
  const rows = cases.map(({ options }) => options.map(({ evidence }) => keys.map((key) => evidence[key] ?? 0)));
  const weights = new Array(size).fill(0);
  let variance;

  for (let round = 0; round < 12; round++) {
    const gradient = new Float64Array(size);
    const curvature = keys.map(() => new Float64Array(size));
    cases.forEach(({ weight, options }, index) => {
      const values = rows[index];
      const scores = values.map((row, at) => row.reduce((sum, x, i) => sum + x * weights[i], options[at].offset));
      const top = Math.max(...scores);
      const odds = scores.map((score) => Math.exp(score - top));
      const all = odds.reduce((sum, each) => sum + each);
      const right = odds.reduce((sum, each, at) => sum + (options[at].right ? each : 0), 1e-300);
      const mean = keys.map((_, i) => values.reduce((sum, row, at) => sum + (row[i] * odds[at]) / all, 0));
      values.forEach((row, at) => {
        const chance = odds[at] / all;
        if (chance < 1e-3 && !options[at].right) return;
        const pull = (options[at].right ? odds[at] / right : 0) - chance;
        for (let i = 0; i < size; i++) {
          const offCentre = ((row[i] - mean[i]) * weight) / totalWeight;
          gradient[i] += pull * offCentre;
          for (let j = 0; j < size; j++) curvature[i][j] += chance * offCentre * (row[j] - mean[j]);
        }
      });
    });
    variance ??= keys.map((key, i) => (key === "constant" ? 0 : curvature[i][i]) + 1e-6);
    for (let i = 0; i < size; i++) {
      gradient[i] -= penalty * variance[i] * weights[i];
      curvature[i][i] += penalty * variance[i];
    }
    // The first steps are halved, since far from the optimum a full one overshoots.
    for (const [i, step] of solve(curvature, gradient).entries()) weights[i] += round < 4 ? step / 2 : step;
  }
  return Object.fromEntries(keys.map((key, i) => [key, Number(weights[i].toFixed(3))]));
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
