/** A person's double click takes up to half a second. */
const DOUBLE_MS = 550;
/** How far the pointer may move between the two clicks of a double click. */
const STRAY_PX = 16;

export function swallow(event: Event): void {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/**
 * Drops the second half of a double click, and an Enter or a space that is held or pressed twice. By then the first
 * half may have opened a dialog, closed one or moved a row, so the rule belongs to the page and not to a button.
 */
export function ignoreRepeatedPresses(): void {
  ignoreSecondClicks();
  ignoreSecondKeys();
}

function ignoreSecondClicks(): void {
  // It covers the place of the first click, so that the second neither moves the focus nor opens a field's list.
  const cover = Object.assign(document.createElement("div"), { className: "click-cover", hidden: true });
  cover.addEventListener("mousedown", swallow);
  document.body.append(cover);
  let first: MouseEvent | undefined;
  let timer: number | undefined;

  // On a busy page the cover can be gone before a click that was made in time is handled.
  const isSecond = ({ timeStamp, clientX, clientY }: MouseEvent): boolean =>
    first !== undefined &&
    timeStamp - first.timeStamp < DOUBLE_MS &&
    Math.hypot(clientX - first.clientX, clientY - first.clientY) < STRAY_PX;

  function onClick(event: MouseEvent): void {
    const isFromKeyboard = event.detail === 0;
    if (isFromKeyboard || !(event.target as Element).closest("button, a")) return;
    if (event.detail > 1 || isSecond(event)) {
      swallow(event);
      return;
    }
    first = event;
    Object.assign(cover.style, { left: `${event.clientX}px`, top: `${event.clientY}px`, padding: `${STRAY_PX}px` });
    cover.hidden = false;
    clearTimeout(timer);
    timer = window.setTimeout(() => cover.toggleAttribute("hidden", true), DOUBLE_MS);
  }
  addEventListener("click", onClick, true);
}

function ignoreSecondKeys(): void {
  let first: KeyboardEvent | undefined;
  function onKey(event: KeyboardEvent): void {
    const pressed = event.key === "Enter" ? "button, a, input, select, [role=dialog]" : event.key === " " && "button";
    if (!pressed || event.isComposing || !(event.target as Element).matches(pressed)) first = undefined;
    else if (event.repeat || (first && event.timeStamp - first.timeStamp < DOUBLE_MS)) swallow(event);
    else first = event;
  }
  function forget(): void {
    first = undefined;
  }
  addEventListener("keydown", onKey, true);
  addEventListener("input", forget, true);
  addEventListener("pointerdown", forget, true);
}
