/** Over the length of `a`; `b` may be longer. */
export function dot(a: Float32Array, b: Float32Array): number {
  // Four sums let the processor overlap the additions.
  let s0 = 0;
  let s1 = 0;
  let s2 = 0;
  let s3 = 0;
  let i = 0;
  for (const last = a.length - 3; i < last; i += 4) {
    s0 += (a[i] as number) * (b[i] as number);
    s1 += (a[i + 1] as number) * (b[i + 1] as number);
    s2 += (a[i + 2] as number) * (b[i + 2] as number);
    s3 += (a[i + 3] as number) * (b[i + 3] as number);
  }
  for (; i < a.length; i++) s0 += (a[i] as number) * (b[i] as number);
  return s0 + s1 + s2 + s3;
}

/** Adds `weight` times `vector` to `sum`, in place. */
export function addTo(sum: Float32Array, vector: Float32Array, weight = 1): Float32Array {
  for (let i = 0; i < sum.length; i++) sum[i] = (sum[i] as number) + weight * (vector[i] as number);
  return sum;
}

/** Scales to length 1, in place. */
export function normalize(vector: Float32Array): Float32Array {
  const length = Math.sqrt(dot(vector, vector)) || 1;
  for (let i = 0; i < vector.length; i++) vector[i] = (vector[i] as number) / length;
  return vector;
}

/** There must be at least one vector. */
export function sum(vectors: Float32Array[]): Float32Array {
  return vectors.reduce((total, vector) => addTo(total, vector), new Float32Array(vectors[0]?.length ?? 0));
}

/** The indexes of the `count` highest scores, highest first. Only scores above `least` are among them. */
export function highest(scores: ArrayLike<number>, count: number, least = -Infinity): number[] {
  const best: number[] = [];
  let floor = least;
  for (let index = 0; index < scores.length; index++) {
    const score = scores[index] as number;
    if (!(score > floor)) continue;
    let at = best.length;
    while (at > 0 && (scores[best[at - 1] as number] as number) < score) at--;
    best.splice(at, 0, index);
    if (best.length > count) best.pop();
    if (best.length === count) floor = scores[best[count - 1] as number] as number;
  }
  return best;
}

const STEPS = 2048;

/** Like `highest` for a large `count`, in no order, for scores from -1 to 2. Near ties at the cut go by index. */
export function manyHighest(scores: Float32Array, count: number): number[] {
  const steps = new Int16Array(scores.length);
  const sizes = new Int32Array(STEPS);
  for (let index = 0; index < scores.length; index++) {
    const step = Math.max(0, Math.min(STEPS - 1, (((scores[index] as number) + 1) * STEPS) / 3)) | 0;
    steps[index] = step;
    (sizes[step] as number)++;
  }
  let cut = STEPS - 1;
  let left = count;
  for (; cut > 0 && (sizes[cut] as number) < left; cut--) left -= sizes[cut] as number;
  const found: number[] = [];
  for (let index = 0; index < scores.length; index++) {
    const step = steps[index] as number;
    if (step > cut || (step === cut && scores[index] !== -Infinity && left-- > 0)) found.push(index);
  }
  return found;
}
