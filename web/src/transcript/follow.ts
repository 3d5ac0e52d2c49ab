import { type RefObject, useCallback, useLayoutEffect, useRef, useState } from "react";

const AT_END_PX = 6;

/** Keeps the end in view as the content grows, until the reader scrolls up or opens something. */
export function useFollowLock(scroller: RefObject<HTMLElement | null>) {
  const locked = useRef(true);
  const [isFollowing, setFollowing] = useState(true);
  const lock = useCallback((isOn: boolean) => {
    locked.current = isOn;
    setFollowing(isOn);
  }, []);
  const unfollow = useCallback(() => lock(false), [lock]);
  const follow = useCallback(() => {
    lock(true);
    scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  }, [lock, scroller]);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    const distance = () => element.scrollHeight - element.scrollTop - element.clientHeight;
    let last = { top: 0, height: 0 };
    const resizes = new ResizeObserver(() => {
      if (locked.current) element.scrollTop = element.scrollHeight;
      else if (element.scrollHeight <= element.clientHeight) lock(true);
      last = { top: element.scrollTop, height: element.scrollHeight };
    });
    resizes.observe(element);
    resizes.observe(element.firstElementChild);

    const listening = new AbortController();
    const options = { signal: listening.signal, passive: true };
    function onScroll(this: HTMLElement) {
      const now = { top: this.scrollTop, height: this.scrollHeight };
      // The list also scrolls as it measures rows, but then its height changes too.
      if (now.top < last.top && distance() > AT_END_PX && now.height === last.height) lock(false);
      else if (now.top > last.top && distance() <= AT_END_PX) lock(true);
      last = now;
    }
    element.addEventListener("scroll", onScroll, options);
    element.addEventListener("wheel", ({ deltaY }) => deltaY < 0 && element.scrollTop > 0 && lock(false), options);
    element.addEventListener(
      "click",
      ({ target }) => (target as Element).closest(".more, .fold[aria-expanded=false]") && lock(false),
      options,
    );
    return () => {
      resizes.disconnect();
      listening.abort();
    };
  }, [lock, scroller]);

  return { isFollowing, follow, unfollow };
}
