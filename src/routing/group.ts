import { dot } from "./vector-math.js";

export function groupTexts(texts: string[], vectors?: Float32Array[]): number[][] {
  const groups: number[][] = [];
  texts.forEach((text, index) => {
    const group = groups.find(([first = 0]) =>
      vectors ? dot(vectors[first] as Float32Array, vectors[index] as Float32Array) > 0.8 : texts[first] === text,
    );
    if (group) group.push(index);
    else groups.push([index]);
  });
  return groups;
}
