// The part of ws that the benchmark uses. It ships no types.
declare module "ws" {
  import { EventEmitter } from "node:events";

  export default class WebSocket extends EventEmitter {
    constructor(url: string, options: object);
    send(data: Buffer | string | undefined, options: { binary: boolean }): void;
  }

  export class WebSocketServer extends EventEmitter {
    constructor(options: object);
  }
}
