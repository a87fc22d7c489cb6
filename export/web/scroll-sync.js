// Scrolls the source and the translation together, so that a chunk stays beside its translation.

import { elements } from "./elements.js";
import { getSourceRange } from "./source-view.js";

// `getTop` returns the viewport coordinate of a chunk's first line.
const SOURCE_PANE = {
  element: elements.sourcePane,
  getTop: ({ start }) => getSourceRange(start, start + 1).getBoundingClientRect().top,
};
const TARGET_PANE = { element: elements.target, getTop: ({ element }) => element.getBoundingClientRect().top };

export class ScrollSync {
  chunks = [];
  #leader = SOURCE_PANE; // the pane that the user last interacted with

  constructor() {
    for (const pane of [SOURCE_PANE, TARGET_PANE]) {
      for (const type of ["wheel", "pointerdown", "focusin", "keydown", "input"]) {
        pane.element.addEventListener(type, () => (this.#leader = pane), { passive: true });
      }
      pane.element.addEventListener("scroll", () => pane === this.#leader && this.alignPanes());
      new ResizeObserver(() => this.alignPanes()).observe(pane.element);
    }
  }

  /** The panes are level at an anchor, which moves from their top edge to their bottom edge as the leader scrolls. */
  alignPanes() {
    const leader = this.#leader;
    const follower = leader === SOURCE_PANE ? TARGET_PANE : SOURCE_PANE;
    const { scrollTop, scrollHeight, clientHeight } = leader.element;
    if (scrollHeight <= clientHeight) return;
    const scrollFraction = scrollTop / (scrollHeight - clientHeight);
    const anchor = scrollFraction * scrollHeight;
    const index = this.#findChunkIndex(leader, anchor);
    const [top, bottom] = [this.#getOffset(leader, index), this.#getOffset(leader, index + 1)];
    const [followerTop, followerBottom] = [this.#getOffset(follower, index), this.#getOffset(follower, index + 1)];
    const followerAnchor = followerTop + ((anchor - top) / (bottom - top || 1)) * (followerBottom - followerTop);
    follower.element.scrollTop = followerAnchor - scrollFraction * follower.element.clientHeight;
  }

  findFirstVisibleIndex() {
    return this.#findChunkIndex(this.#leader, this.#leader.element.scrollTop);
  }

  /** Returns the last chunk that starts at or above `offset`, by binary search. */
  #findChunkIndex(pane, offset) {
    let [low, high] = [0, this.chunks.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.#getOffset(pane, middle) <= offset) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** Returns the distance in pixels from the top of the pane's content to chunk `index`. */
  #getOffset({ element, getTop }, index) {
    if (index === 0) return 0;
    if (index >= this.chunks.length) return element.scrollHeight;
    return getTop(this.chunks[index]) - element.getBoundingClientRect().top + element.scrollTop;
  }
}
