import { setFlagsFromString } from 'node:v8';
import type { Emit } from '../run/events.js';

/** A shorter run is over before optimized code pays back the time that it takes to compile. */
const WORTH_OPTIMIZING_MS = 1000;

/** Follows a run, and fits V8 to it. It waits for the start: Node's own modules load more slowly once a flag has changed. */
export function engineTuner(): Emit {
  let optimizeAt = Infinity;
  return ({ type }) => {
    if (type === 'started') {
      // Left alone, V8 sizes its heap by the machine, and a large run takes twice the memory for no more speed.
      setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=30');
      setFlagsFromString('--no-opt');
      optimizeAt = performance.now() + WORTH_OPTIMIZING_MS;
    } else if (performance.now() > optimizeAt) {
      setFlagsFromString('--opt --no-turbo-inlining');
      optimizeAt = Infinity;
    }
  };
}
