import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A piece of network between clients and one server, which can fail as networks do. */
export interface Relay {
  /** The server's URL with the relay's port. */
  url: string;
  /** Resets every open connection. */
  drop(): void;
  /** Every open connection goes quiet for good and neither end is told, as when a firewall forgets it. */
  silence(): void;
  /** Like `silence`, and so does every new connection until `heal`. */
  blackHole(): void;
  heal(): void;
  /** Passes on the next bytes from a client that match, and resets that connection in place of the answer. */
  loseAnswerTo(pattern: RegExp): Promise<void>;
  /** Shows the listener all that clients send. */
  tap(listener: (chunk: Buffer) => void): void;
  /** How many clients have not closed their end. */
  clients(): number;
  close(): void;
}

export async function startRelay(serverUrl: string): Promise<Relay> {
  const url = new URL(serverUrl);
  const target = { host: url.hostname, port: Number(url.port), noDelay: true };
  const links = new Set<{ client: Socket; quiet: boolean }>();
  const sockets = new Set<Socket>();
  let tapped: ((chunk: Buffer) => void) | undefined;
  let swallowing = false;
  let doomed: { pattern: RegExp; lost(): void } | undefined;

  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect(target);
    const link = { client, quiet: swallowing };
    let lost: (() => void) | undefined;
    links.add(link);
    client.on("data", (chunk) => {
      tapped?.(chunk);
      if (link.quiet) return;
      upstream.write(chunk);
      if (doomed?.pattern.test(chunk.toString("latin1"))) [lost, doomed] = [doomed.lost, undefined];
    });
    upstream.on("data", (chunk) => {
      if (lost) client.resetAndDestroy();
      else if (!link.quiet) client.write(chunk);
      lost?.();
    });
    for (const socket of [client, upstream]) {
      sockets.add(socket.on("error", () => {}));
      socket.on("close", () => {
        sockets.delete(socket);
        if (socket === client) links.delete(link);
        if (!link.quiet) (socket === client ? upstream : client).destroySoon();
      });
    }
  });
  await once(server.listen(0, url.hostname), "listening");
  url.port = `${(server.address() as AddressInfo).port}`;

  function silence(): void {
    for (const link of links) link.quiet = true;
  }
  return {
    url: url.href,
    drop(): void {
      for (const { client } of links) client.resetAndDestroy();
    },
    silence,
    blackHole(): void {
      swallowing = true;
      silence();
    },
    heal(): void {
      swallowing = false;
    },
    loseAnswerTo: (pattern) =>
      new Promise((lost) => {
        doomed = { pattern, lost };
      }),
    tap(listener): void {
      tapped = listener;
    },
    clients: () => links.size,
    close(): void {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
