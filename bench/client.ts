// A client for what hey cannot do: check the certificate and every byte, and choose its source address.
import { once } from "node:events";
import { Agent, type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { connect, type SecureContext, type TLSSocket } from "node:tls";
import type { Call } from "./works.ts";

export interface ProxyServer {
  host: string;
  port: number;
  /** The CA of the certificates that a client sees through it. */
  trust: SecureContext;
}

/** One tunnel, with TLS inside it. */
export class Tunnel {
  readonly socket: TLSSocket;
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 1 });

  constructor(socket: TLSSocket) {
    this.socket = socket.on("error", () => {});
    this.#agent.createConnection = () => {
      if (socket.destroyed) throw new Error("The proxy has closed a tunnel.");
      return socket;
    };
  }

  static async open(proxy: ProxyServer, host: string, localAddress?: string): Promise<Tunnel> {
    const path = `${host}:443`;
    const options = {
      host: proxy.host,
      port: proxy.port,
      localAddress,
      method: "CONNECT",
      path,
      headers: { host: path },
    };
    const [response, socket] = (await once(request(options).end(), "connect")) as [IncomingMessage, Socket];
    if (response.statusCode !== 200)
      throw new Error(`CONNECT ${path} got ${response.statusCode} ${response.headers["x-tidegate-error"] ?? ""}`);
    const tls = connect({ socket: socket.setNoDelay(), servername: host, secureContext: proxy.trust });
    await once(tls, "secureConnect");
    return new Tunnel(tls);
  }

  async send({ host, method, path, headers, body }: Call): Promise<IncomingMessage> {
    const sent = request({ agent: this.#agent, method, path, headers: { Host: host, ...headers } }).end(body);
    return (await once(sent, "response"))[0];
  }

  /** Rejects unless the answer is a 200 with exactly the origin's bytes. */
  async verify(call: Call): Promise<void> {
    const response = await this.send(call);
    const { answer } = call;
    let [length, same] = [0, true];
    let first: Buffer | undefined;
    response.on("data", (chunk: Buffer) => {
      first ??= chunk;
      same &&= chunk.equals(answer.subarray(length, length + chunk.length));
      length += chunk.length;
    });
    await once(response, "end");
    if (response.statusCode !== 200)
      throw new Error(`${call.path} got ${response.statusCode}: ${first?.subarray(0, 300)}`);
    if (!same || length !== answer.length) throw new Error(`${call.path} got ${length} bytes, and not the origin's.`);
  }

  describe(): string {
    return `${this.socket.getCipher().name}, ${this.socket.getPeerCertificate().nistCurve ?? "RSA"}`;
  }

  close(): void {
    this.socket.destroy();
  }
}
