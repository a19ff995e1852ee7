import { createServer } from "node:net";
import { connect, createSecureContext, TLSSocket } from "node:tls";
import { serve } from "../../support/origin.ts";

/** Whether a client that trusts only `ca` accepts the server, as a.test. */
export async function acceptsContext(ca, secureContext) {
  const { port } = await serve(
    createServer((socket) => new TLSSocket(socket, { isServer: true, secureContext }).on("error", () => {})),
  );
  return new Promise((resolve) => {
    connect({ host: "127.0.0.1", port, ca, servername: "a.test" }, () => resolve(true)).on("error", () =>
      resolve(false),
    );
  });
}

export const accepts = (ca, { cert, key }) => acceptsContext(ca, createSecureContext({ cert, key }));
