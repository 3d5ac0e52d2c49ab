// Reading from the hub in a component.

import { useEffect, useState } from "react";
import type { Method, ParamsOf } from "../protocol";
import { call, useConnection } from "./connection";
import { Failure } from "./failure";

export interface Loaded<T> {
  data?: T;
  failure?: Failure;
  /** What is shown was loaded for an earlier subject. */
  isStale?: boolean;
}

/** Loads again when `subject` or `version` changes, or the connection is new. The last result stays meanwhile. */
export function useLoaded<T>(load: (() => Promise<T>) | null, subject: unknown, version: unknown = 0): Loaded<T> {
  const epoch = useConnection((state) => state.epoch);
  const key = load && JSON.stringify(subject);
  const [loaded, setLoaded] = useState<Loaded<T> & { key?: string | null }>({});
  // `key` stands for all that `load` reads.
  useEffect(() => {
    let isCurrent = true;
    load?.().then(
      (data) => isCurrent && setLoaded({ data, key }),
      (error) => isCurrent && error.code !== "connection-lost" && setLoaded({ failure: Failure.of(error), key }),
    );
    return () => {
      isCurrent = false;
    };
  }, [key, epoch, version]);
  return load ? { ...loaded, isStale: loaded.key !== key } : {};
}

/** With null for `params` it asks nothing. */
export function useQuery<M extends Method>(method: M, params: ParamsOf<M> | null, version?: unknown) {
  return useLoaded(params && (() => call(method, params)), [method, params], version);
}

/** A number that goes up every `ms` while `isOn`. */
export function useTicks(ms: number, isOn = true): number {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = isOn ? setInterval(() => setTicks((count) => count + 1), ms) : undefined;
    return () => clearInterval(timer);
  }, [ms, isOn]);
  return ticks;
}

/** `value`, once it has stopped changing. */
export function useSettled<T>(value: T, ms = 120): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return settled;
}
