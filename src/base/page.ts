/** One page of a listing that starts with the newest. */
export interface Page {
  limit: number;
  /** The `seq` of the last row of the page before. */
  before?: number;
}
