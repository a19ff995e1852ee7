import { EventEmitter } from "node:events";
import type { Bus } from "./bus.ts";

/** A bus within one process. */
export function localBus(): Bus {
  const topics = new EventEmitter().setMaxListeners(0);
  return {
    publish: (topic, id) => queueMicrotask(() => topics.emit(topic, id)),
    subscribe(topic, listener): () => void {
      topics.on(topic, listener);
      return () => topics.off(topic, listener);
    },
    close: async () => void topics.removeAllListeners(),
  };
}
