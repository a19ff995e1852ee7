// pg's client, made to connect as libpq does. Alone it makes one attempt, with TLS or without.
import type { ConnectionOptions } from "node:tls";
import pg from "pg";
import { type DatabaseUrl, parseDatabaseUrl } from "./url.ts";

export const TIMEOUT_MS = 10_000;

export interface Connections extends pg.PoolConfig {
  Client: new (config?: pg.ClientConfig) => pg.Client;
}

/** The settings for a pool or a client on the database at this URL. */
export function connectionsTo(text: string, env?: NodeJS.ProcessEnv): Connections {
  const url = parseDatabaseUrl(text, env);
  return {
    Client: clientFor(url),
    connectionString: url.connectionString,
    enableChannelBinding: url.needsChannelBinding,
    connectionTimeoutMillis: TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: TIMEOUT_MS,
    fallback_application_name: "tidegate",
  };
}

const NO_TLS = "The server does not support SSL connections";

function clientFor(url: DatabaseUrl): Connections["Client"] {
  return class extends pg.Client {
    readonly #config: pg.ClientConfig;

    constructor(config: pg.ClientConfig = {}) {
      // Each attempt brings a connection of its own, so this one is never used.
      super({ ...config, ssl: true, stream: undefined });
      this.#config = config;
    }

    override connect(): Promise<this>;
    override connect(callback: (error: Error) => void): void;
    override connect(callback?: (error: Error) => void): Promise<this> | undefined {
      const connected = this.#connect().then(() => this);
      if (!callback) return connected;
      connected.then(() => (callback as () => void)(), callback);
      return undefined;
    }

    async #connect(): Promise<void> {
      const failures: Error[] = [];
      for (const secure of this.host.startsWith("/") ? [false] : url.attempts) {
        this.#renew(secure && url.tls());
        let handshaking = false;
        this.connection.once("sslconnect", () => {
          handshaking = true;
          this.connection.stream.once("secureConnect", () => (handshaking = false));
        });
        try {
          return void (await super.connect());
        } catch (caught) {
          const error = caught as Error;
          this.connection.removeAllListeners().on("error", () => {});
          this.connection.stream.destroy();
          const refused = error instanceof pg.DatabaseError && error.code !== "57P03";
          if (!refused && !handshaking && error.message !== NO_TLS) throw error;
          failures.push(error);
        }
      }
      // What a server says of a wrong password is of more use than that it has no TLS, or insists on it.
      const isAboutTls = (error: Error): boolean => error.message === NO_TLS || /pg_hba\.conf/.test(error.message);
      throw (
        failures.find((error) => !isAboutTls(error)) ??
        failures.find(({ message }) => message !== NO_TLS) ??
        failures[0]
      );
    }

    /** pg refuses to connect a client twice, and a pool cannot be handed another. */
    #renew(ssl: ConnectionOptions | false): void {
      const { connection } = new pg.Client({ ...this.#config, ssl });
      Object.assign(this, { connection, ssl, _connecting: false, _connectionError: false, _ended: false });
      if (url.needsChannelBinding) insistOnChannelBinding(connection, ssl !== false);
    }
  };
}

/** pg binds the channel if the server offers that. This ends any other login, before a password is sent. */
function insistOnChannelBinding(connection: pg.Connection, secure: boolean): void {
  const steps = ["authenticationSASL", "authenticationSASLContinue", "authenticationSASLFinal", "authenticationOk"];
  connection.on("message", ({ name, mechanisms }: { name: string; mechanisms?: string[] }) => {
    if (steps.length === 0 || !/^(authentication|readyForQuery)/.test(name)) return;
    if (secure && name === steps.shift() && (mechanisms?.includes("SCRAM-SHA-256-PLUS") ?? true)) return;
    connection.stream.destroy();
    connection.emit("error", new Error("channel_binding=require, but the server does not log in with channel binding"));
  });
}
