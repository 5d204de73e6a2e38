import { swallow } from "./repeated-presses";

/** How long a person needs to see that the page has changed, and to stop a click that is under way. */
const NOTICE_MS = 800;
/** A hand that rests on a mouse still moves it by this much. */
const TREMOR_PX = 6;

interface Place {
  box: DOMRect;
  label: string | null;
}

interface Point {
  clientX: number;
  clientY: number;
}

function measure(): Map<HTMLElement, Place> {
  const buttons = [...document.querySelectorAll<HTMLElement>("[data-action]")];
  return new Map(buttons.map((button) => [button, { box: button.getBoundingClientRect(), label: button.textContent }]));
}

function holds({ left, right, top, bottom }: DOMRect, { clientX, clientY }: Point): boolean {
  return left <= clientX && clientX <= right && top <= clientY && clientY <= bottom;
}

function overlap(one: DOMRect, other: DOMRect): boolean {
  return one.left < other.right && other.left < one.right && one.top < other.bottom && other.top < one.bottom;
}

/** Each button that now lies where another action was, with the box that the other had. */
function* replacements(
  before: Map<HTMLElement, Place>,
  now: Map<HTMLElement, Place>,
): Generator<[HTMLElement, DOMRect]> {
  for (const [old, { box, label }] of before) {
    const present = now.get(old);
    const isSame = present?.label === label;
    if (isSame && present.box.x === box.x && present.box.y === box.y) continue;
    for (const [button, place] of now) if (!(isSame && button === old) && overlap(place.box, box)) yield [button, box];
  }
}

/**
 * Keeps a click that was aimed at one action from reaching another that has taken its place. Such a button takes no
 * click for a moment. If it came under a resting pointer, it also refuses the first click, however late that is.
 * The keyboard needs no such rule, since the focus moves with its button.
 */
export function guardMovedButtons(onRefused: () => void): void {
  let places = measure();
  let rest: Point | undefined;
  /** True after a click, since the person then expects the next row to move up. */
  let expectsChange = false;
  let unnoticed: HTMLElement | undefined;
  const timers = new Map<HTMLElement, number>();

  function holdBack(button: HTMLElement): void {
    const release = (): void => {
      button.removeAttribute("data-moved");
      timers.delete(button);
    };
    button.setAttribute("data-moved", "");
    clearTimeout(timers.get(button));
    timers.set(button, window.setTimeout(release, NOTICE_MS));
  }

  function onChange(): void {
    const before = places;
    places = measure();
    let underPointer: HTMLElement | undefined;
    for (const [button, box] of replacements(before, places)) {
      holdBack(button);
      if (rest && holds(box, rest) && holds(button.getBoundingClientRect(), rest)) underPointer = button;
    }
    if (!underPointer) return;
    unnoticed = expectsChange ? undefined : underPointer;
    expectsChange = false;
  }

  function onMove(event: PointerEvent): void {
    if (rest && Math.hypot(event.clientX - rest.clientX, event.clientY - rest.clientY) <= TREMOR_PX) return;
    [rest, unnoticed, expectsChange] = [event.pointerType === "mouse" ? event : undefined, undefined, false];
  }

  function onClick(event: MouseEvent): void {
    if (event.detail === 0) return;
    const target = event.target as Element;
    // The style lets a click fall through a button that is held back, to the element around it.
    const isHit = (button: HTMLElement): boolean =>
      (target.contains(button) || button.contains(target)) && holds(button.getBoundingClientRect(), event);
    const refused = [...timers.keys(), ...(unnoticed ? [unnoticed] : [])].some(isHit);
    unnoticed = undefined;
    expectsChange = !refused;
    if (!refused) return;
    swallow(event);
    onRefused();
  }

  function measureAgain(): void {
    places = measure();
  }

  new MutationObserver(onChange).observe(document.body, { subtree: true, childList: true, characterData: true });
  addEventListener("scroll", measureAgain, { capture: true, passive: true });
  addEventListener("resize", measureAgain);
  addEventListener("pointermove", onMove, true);
  addEventListener("click", onClick, true);
}
