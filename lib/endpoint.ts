export interface Endpoint {
  host: string;
  port: number;
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** An IPv6 address as a socket takes it, and not as a URL has it. */
export const unbracket = (host: string): string => host.replace(/^\[(.*)\]$/, "$1");

export function endpointOf(url: string | URL, defaultPort = 80): Endpoint {
  const { hostname, port } = new URL(url);
  return { host: unbracket(hostname), port: Number(port || defaultPort) };
}
