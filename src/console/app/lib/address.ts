import { useSearchParams } from "react-router";

type Values = Record<string, string | undefined>;

/** A page's address, with the values that are set. */
export function address(path: string, values: Values = {}): string {
  const query = new URLSearchParams(Object.entries(values).filter((entry): entry is [string, string] => !!entry[1]));
  return query.size > 0 ? `${path}?${query}` : path;
}

/** Filters and pages live in the address, so that any view can be shared. Changing a filter returns to page one. */
export function useAddress(): [get: (name: string) => string, set: (values: Values) => void] {
  const [params, setParams] = useSearchParams();
  return [
    (name) => params.get(name) ?? "",
    (values) => setParams(address("", { ...Object.fromEntries(params), page: undefined, ...values })),
  ];
}
