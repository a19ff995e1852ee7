import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import type { Endpoint } from "../../lib/endpoint.ts";
import type { Minter } from "../../lib/pki/leaves.ts";
import type { Roots } from "../../lib/pki/roots.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import { CA_LABEL } from "../../lib/sandbox/wiring.ts";
import { blocked } from "../assess/destination.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import { isSameHost } from "./first-bytes.ts";
import { GREETING_MS } from "./peek.ts";

export type LeafSource = Pick<Roots, "contextFor">;

const HANDSHAKE_FAILED = refuse(
  "bad_request",
  "tls_handshake",
  "The TLS handshake failed. The client may not trust Tidegate's CA.",
);

/** Ends a tunnel's TLS at the gate. The leaf is for the CONNECT target, since a tunnel to an address has no SNI. */
export async function intercept(
  socket: Socket,
  endpoint: Endpoint,
  leaves: LeafSource,
  sandbox: Sandbox | undefined,
  ALPNProtocols: string[],
  minter: Minter,
): Promise<TLSSocket | Refusal> {
  const secureContext = await leaves.contextFor(endpoint.host, sandbox?.labels[CA_LABEL], minter);
  if (socket.destroyed) return HANDSHAKE_FAILED;
  return new Promise((resolve) => {
    const secured = new TLSSocket(socket, {
      isServer: true,
      secureContext,
      ALPNProtocols,
      SNICallback: (name, done) => {
        // Naming the context again would make OpenSSL copy it.
        if (isSameHost(name, endpoint.host)) return done(null);
        resolve(blocked(endpoint, "sni_mismatch"));
        done(new Error("the server name is not the tunnel's host"));
      },
    });
    const failed = (): void => {
      clearTimeout(timer);
      resolve(HANDSHAKE_FAILED);
      secured.destroy();
    };
    const timer = setTimeout(failed, GREETING_MS);
    secured.on("error", failed).once("end", failed).once("close", failed);
    secured.once("secure", () => {
      clearTimeout(timer);
      // Only a tls.Server clears this flag, and node:http2 waits for as long as it is set.
      Object.assign(secured.off("end", failed), { secureConnecting: false });
      resolve(secured);
    });
  });
}
