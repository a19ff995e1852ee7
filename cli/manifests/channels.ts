// Notification channels from files.
import { type Channel, readChannels } from "../../lib/notify/channel.ts";
import type { Tenant } from "../../lib/policy/model/config.ts";
import type { Diagnostic } from "./diagnostic.ts";
import { type Manifests, resourceName } from "./load.ts";

export function compileChannels(
  { secrets, places }: Manifests,
  platform: string,
  tenantOf: (namespace: string) => Tenant,
): { channels: Channel[]; diagnostics: Diagnostic[] } {
  const { channels, faults } = readChannels(secrets, platform, tenantOf);
  const diagnostics = faults.map((fault): Diagnostic => {
    const resource = resourceName("Secret", fault);
    return {
      // A key that the file lacks may come from --secret-from-env.
      severity: fault.incomplete ? "warning" : "error",
      reason: "InvalidChannel",
      ...(places.get(resource)?.([]) ?? { file: "--secret-from-env" }),
      resource,
      message: `no notification is sent: ${fault.message}`,
    };
  });
  return { channels, diagnostics };
}
