// A client for what hey cannot do: check the certificate and every byte, and choose its source address.
import { once } from "node:events";
import { Agent, type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { connect, type SecureContext, type TLSSocket } from "node:tls";
import type { Call } from "./calls.ts";

export interface ProxyServer {
  host: string;
  port: number;
  /** The CA of the certificates that a client sees through it. */
  trust: SecureContext;
}

export async function holdsExactly(stream: Readable, bytes: Buffer): Promise<boolean> {
  let [length, same] = [0, true];
  stream.on("data", (chunk: Buffer) => {
    same &&= chunk.equals(bytes.subarray(length, length + chunk.length));
    length += chunk.length;
  });
  await once(stream, "end");
  return same && length === bytes.length;
}

/** Rejects unless the answer is a 200 with exactly the origin's bytes. */
export async function checkAnswer({ path, answer }: Call, status: number | undefined, body: Readable): Promise<void> {
  if (status !== 200) throw new Error(`${path} got ${status}: ${(await text(body)).slice(0, 300)}`);
  if (!(await holdsExactly(body, answer))) throw new Error(`${path} got other bytes than the origin's.`);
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

  static async open(proxy: ProxyServer, host: string, localAddress?: string, protocol?: string): Promise<Tunnel> {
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
    const ALPNProtocols = protocol ? [protocol] : undefined;
    const tls = connect({ socket: socket.setNoDelay(), servername: host, secureContext: proxy.trust, ALPNProtocols });
    await once(tls, "secureConnect");
    return new Tunnel(tls);
  }

  async send({ host, method, path, headers, body }: Call): Promise<IncomingMessage> {
    const sent = request({ agent: this.#agent, method, path, headers: { Host: host, ...headers } }).end(body);
    return (await once(sent, "response"))[0];
  }

  async verify(call: Call): Promise<void> {
    const response = await this.send(call);
    await checkAnswer(call, response.statusCode, response);
  }

  describe(): string {
    return `${this.socket.getCipher().name}, ${this.socket.getPeerCertificate().nistCurve ?? "RSA"}`;
  }

  close(): void {
    this.socket.destroy();
  }
}
