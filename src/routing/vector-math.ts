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

/** One bit for the sign of each number: a sketch that compares some twenty times faster. */
export function signBits(vector: Float32Array): Int32Array {
  const bits = new Int32Array(Math.ceil(vector.length / 32));
  for (let i = 0; i < vector.length; i++) if ((vector[i] as number) > 0) (bits[i >> 5] as number) |= 1 << (i & 31);
  return bits;
}

export function differingBits(a: Int32Array, b: Int32Array): number {
  let count = 0;
  for (let i = 0; i < a.length; i++) {
    let bits = (a[i] as number) ^ (b[i] as number);
    bits -= (bits >>> 1) & 0x55555555;
    bits = (bits & 0x33333333) + ((bits >>> 2) & 0x33333333);
    count += Math.imul((bits + (bits >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
  }
  return count;
}

/** The indexes of the `count` highest scores, highest first. A score of -Infinity is never among them. */
export function highest(scores: ArrayLike<number>, count: number): number[] {
  const best: number[] = [];
  let floor = -Infinity;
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
