import type { Socket } from "node:net";

/**
 * How long a client may take over the first bytes of a tunnel, a TLS handshake or a SOCKS5 greeting.
 * @limit connections :: The time for a request's head, a tunnel's first bytes or a client's TLS handshake ::
 * {GREETING_MS} :: 400 `headers_too_slow`, or the tunnel closes
 */
export const GREETING_MS = 30_000;

/**
 * Gives `parse` more and more of what a socket has sent, until it has an answer, and puts it all back.
 * Resolves with undefined if the socket ends, the time runs out or `stop` resolves first.
 */
export function peek<T>(
  socket: Socket,
  parse: (bytes: Buffer) => T | undefined,
  stop?: Promise<unknown>,
): Promise<T | undefined> {
  return new Promise((resolve) => {
    let bytes: Buffer = Buffer.alloc(0);
    let finished = false;
    const finish = (answer?: T): void => {
      if (finished) return;
      finished = true;
      clearTimeout(timer);
      socket.off("data", onData).off("end", giveUp).off("close", giveUp).pause();
      if (!socket.readableEnded) socket.unshift(bytes);
      resolve(answer);
    };
    const giveUp = (): void => finish();
    const onData = (chunk: Buffer): void => {
      bytes = bytes.length === 0 ? chunk : Buffer.concat([bytes, chunk]);
      const answer = parse(bytes);
      if (answer !== undefined) finish(answer);
    };
    const timer = stop ? undefined : setTimeout(giveUp, GREETING_MS);
    void stop?.then(giveUp);
    socket.on("data", onData).once("end", giveUp).once("close", giveUp).resume();
    if (socket.destroyed || socket.readableEnded) giveUp();
  });
}
