/** Something that turns texts into vectors, each part of length 1. */
export interface Model {
  /** Shown as `matcher`. */
  name: string;
  /** Differs whenever the vectors would. */
  id: string;
  dimensions: number;
  /** A vector may have a second part, from a model for English alone. It is all zeros for other texts. */
  mainDimensions: number;
  /** How many texts one `embed` should take, and how many may run at once. */
  batchSize: number;
  concurrency: number;
  embed(texts: string[]): Promise<Float32Array[]>;
  close(): Promise<void>;
}
