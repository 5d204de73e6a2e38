import { useSyncExternalStore } from "react";

export interface Store<Value> {
  get(): Value;
  set(value: Value): void;
  use(): Value;
}

/** A value that any function can read. A component that calls `use` is drawn again when it changes. */
export function createStore<Value>(initial: Value, onSet: (value: Value) => void): Store<Value> {
  let current = initial;
  const changes = new EventTarget();
  const get = (): Value => current;
  const subscribe = (listener: () => void): (() => void) => {
    changes.addEventListener("change", listener);
    return () => changes.removeEventListener("change", listener);
  };
  onSet(initial);
  return {
    get,
    set(value) {
      current = value;
      onSet(value);
      changes.dispatchEvent(new Event("change"));
    },
    use: () => useSyncExternalStore(subscribe, get),
  };
}
