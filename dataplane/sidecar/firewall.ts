// The rules in a sandbox's own network namespace. They exempt no user, so the sidecar has no way out of its own.
import { spawnSync } from "node:child_process";
import { isIPv6 } from "node:net";
import type { Endpoint } from "../../lib/endpoint.ts";
import { carriedPorts, SIDECAR_PORTS } from "../../lib/sandbox/wiring.ts";

export interface Firewall {
  /** The data plane's addresses. */
  gates: Endpoint[];
  /** Carried besides 80 and 443. */
  ports: number[];
  socksPort?: number;
}

/** Docker's resolver is on loopback, and passes queries on to the outside. */
const DOCKER_DNS = "127.0.0.11";

export function ruleset({ gates, ports, socksPort }: Firewall): string {
  const toGates = gates.map(({ host, port }) => {
    const open = new Set([port, socksPort ?? port]);
    return `${isIPv6(host) ? "ip6" : "ip"} daddr ${host} tcp dport { ${[...open].join(", ")} } accept`;
  });
  const toDns = `meta l4proto { tcp, udp } th dport 53 redirect to :${SIDECAR_PORTS.dns}`;
  const toCarriers = carriedPorts(ports).map(({ port, carrier }) => `tcp dport ${port} redirect to :${carrier}`);
  // One transaction replaces an earlier table, so a second run leaves no gap.
  return `
    table inet tidegate
    delete table inet tidegate
    table inet tidegate {
      chain divert {
        # Ahead of Docker's own rule for its resolver.
        type nat hook output priority -110
        ip daddr ${DOCKER_DNS} ${toDns}
        oif lo accept
        ${toGates.join("\n")}
        ${toDns}
        ${toCarriers.join("\n")}
      }
      chain output {
        type filter hook output priority 0; policy drop
        ct direction reply accept
        # IPv6 finds its neighbours with these. Only the kernel and raw sockets can send them.
        icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert, nd-router-solicit, mld-listener-report, mld2-listener-report } accept
        # Anyone may bind a foreign IPv6 address. A packet from it to the sandbox itself would make the way back a reply.
        fib saddr type != local drop
        ip daddr ${DOCKER_DNS} reject
        ip daddr 127.0.0.0/8 accept
        ip6 daddr ::1 accept
        oif lo accept
        ${toGates.join("\n")}
        # A client fails at once, and does not wait for a timeout.
        meta l4proto tcp reject with tcp reset
        reject with icmpx admin-prohibited
      }
      chain forward {
        type filter hook forward priority 0; policy drop
      }
    }
  `;
}

export function applyFirewall(firewall: Firewall): void {
  // As an argument, because nft refuses to read the socket that Node gives a child for standard input.
  const { status, error, stderr } = spawnSync("nft", [ruleset(firewall)], { encoding: "utf8" });
  if (status === 0) return;
  const why = error?.message ?? stderr.trim().split("\n")[0];
  throw new Error(
    `Cannot set up the firewall: ${why}\nIt needs the program nft, user 0 with NET_ADMIN, and a kernel with nftables.`,
  );
}
