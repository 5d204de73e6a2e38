import { type DOMAttributes, useEffect, useState } from "react";
import { useLocation } from "react-router";

/**
 * Says whether the pointer or the keyboard's focus is in a list, whose rows must then not move. Put the handlers on the
 * list's element.
 */
export function useHoldStill(): [held: boolean, handlers: DOMAttributes<HTMLElement>] {
  const [pointed, setPointed] = useState(false);
  const [focused, setFocused] = useState(false);
  const { key } = useLocation();
  // A link that is followed may vanish with its row, and then no event says that the focus has left.
  // biome-ignore lint/correctness/useExhaustiveDependencies: each change of address lets the list update again
  useEffect(() => {
    setPointed(false);
    setFocused(false);
  }, [key]);
  return [
    pointed || focused,
    {
      onPointerMove: () => setPointed(true),
      onPointerLeave: () => setPointed(false),
      onFocus: ({ target }) => setFocused(target.matches(":focus-visible")),
      onBlur: () => setFocused(false),
    },
  ];
}
