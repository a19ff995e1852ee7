import { type Endpoint, formatEndpoint } from "../../lib/endpoint.ts";

export const ANY_PORT: Endpoint = { host: "127.0.0.1", port: 0 };

const CAUSES: Record<string, string> = {
  EADDRINUSE: "it is in use",
  EADDRNOTAVAIL: "it is not an address of this machine",
  EACCES: "permission is denied",
  ENOTFOUND: "the name is unknown",
};

/** Names the flag to change when a server cannot start. */
export function listening<T>(flag: string, endpoint: Endpoint, starting: Promise<T>): Promise<T> {
  return starting.catch((error: NodeJS.ErrnoException) => {
    const cause = CAUSES[error.code ?? ""];
    if (!cause) throw error;
    throw new Error(`cannot listen on ${formatEndpoint(endpoint)}: ${cause}; choose another address with ${flag}`);
  });
}

/** How a client on this machine reaches a listener. */
export function urlOf({ host, port }: Endpoint, userInfo = ""): string {
  return `http://${userInfo}${formatEndpoint({ host: host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host, port })}`;
}
