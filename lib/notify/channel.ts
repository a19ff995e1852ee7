// Where notifications go. A channel's URL and key are both secret, so a channel is a labelled Secret and nothing else.
import { LABELS } from "../../crds/names.ts";
import { type SecretData, tidy } from "../policy/compile/secret.ts";
import type { Tenant } from "../policy/model/config.ts";
import { suggestion } from "../policy/model/nearest.ts";

/** @limit configuration :: A namespace's notification channels :: {MAX_CHANNELS} :: Further ones are refused */
const MAX_CHANNELS = 8;
const KEYS = { webhook: ["url", "secret", "previousSecret"], slack: ["url"] };

export interface ChannelSecret extends SecretData {
  namespace: string;
  name: string;
}

export interface Channel {
  /** What its queued notifications belong to. A namespace that takes over a name inherits none. */
  id: string;
  namespace: string;
  name: string;
  kind: keyof typeof KEYS;
  /** Absent for the platform's. */
  tenant?: Tenant;
  /** The namespaces that a platform's channel is limited to. */
  namespaces?: string[];
  url: string;
  signingKeys: Buffer[];
  /** Why nothing can be sent. Notifications wait until it is mended. */
  fault?: string;
}

export interface ChannelFault {
  namespace: string;
  name: string;
  /** A key is absent, and what is there is right. */
  incomplete: boolean;
  /** It never quotes a value. */
  message: string;
}

function signingKey(text: string): Buffer | undefined {
  const key = /^whsec_[A-Za-z0-9+/]+={0,2}$/.test(text) ? Buffer.from(text.slice(6), "base64") : undefined;
  return key && key.length >= 24 && key.length <= 64 ? key : undefined;
}

function whatIsWrong(data: Record<string, string>, allowed: string[]): string | undefined {
  const unknown = Object.keys(data).find((key) => !allowed.includes(key));
  if (unknown)
    return `it cannot have the key "${unknown}"${suggestion(unknown, allowed) || `; it takes ${allowed.join(", ")}`}`;
  const url = URL.parse(data.url ?? "");
  if (data.url && !(url && /^https?:$/.test(url.protocol) && !url.username && !url.password))
    return "url must start with https://, and hold no user name or password";
  const weak = ["secret", "previousSecret"].find((key) => data[key] && !signingKey(data[key]));
  if (weak)
    return `${weak} must be whsec_ and 24 to 64 bytes in base64; make one with: echo whsec_$(openssl rand -base64 32)`;
  if (data.namespaces !== undefined && !/^[a-z0-9-]+([\s,]+[a-z0-9-]+)*[\s,]*$/.test(data.namespaces))
    return "namespaces must list names, with commas or spaces between them";
  return undefined;
}

function readChannel(secret: ChannelSecret, kind: Channel["kind"], tenant?: Tenant): [Channel, ChannelFault?] {
  const { namespace, name } = secret;
  const data = Object.fromEntries(Object.entries(secret.data).map(([key, value]) => [key, tidy(value).trim()]));
  const wrong = whatIsWrong(data, [...KEYS[kind], ...(tenant ? [] : ["namespaces"])]);
  const missing = KEYS[kind].find((key) => key !== "previousSecret" && !data[key]);
  const message = wrong ?? (missing && `it needs the key "${missing}"`);
  const channel: Channel = {
    id: `${tenant?.uid ?? "platform"}/${kind}/${name}`,
    ...{ namespace, name, kind, tenant, url: data.url ?? "", fault: message },
    namespaces: data.namespaces?.split(/[\s,]+/),
    signingKeys: [data.secret, data.previousSecret].flatMap((text) => signingKey(text ?? "") ?? []),
  };
  return message ? [channel, { namespace, name, incomplete: !wrong, message }] : [channel];
}

/** Those in `platform`, which is Tidegate's own namespace, hear of every tenant. Any other hears only of its own. */
export function readChannels(
  secrets: ChannelSecret[],
  platform: string,
  tenantOf: (namespace: string) => Tenant | undefined,
): { channels: Channel[]; faults: ChannelFault[] } {
  const channels: Channel[] = [];
  const faults: ChannelFault[] = [];
  const counts = new Map<string, number>();
  const labelled = secrets.filter(({ labels }) => labels[LABELS.notify] !== undefined);
  for (const secret of labelled.sort((one, other) => (one.name < other.name ? -1 : 1))) {
    const { namespace, name } = secret;
    const kind = secret.labels[LABELS.notify];
    const refuse = (message: string): number => faults.push({ namespace, name, incomplete: false, message });
    const tenant = namespace === platform ? undefined : tenantOf(namespace);
    const count = (counts.get(namespace) ?? 0) + 1;
    counts.set(namespace, count);
    if (namespace !== platform && !tenant) refuse("its namespace is not enabled");
    else if (tenant && count > MAX_CHANNELS) refuse(`a namespace may have ${MAX_CHANNELS} channels; delete one`);
    else if (kind !== "webhook" && kind !== "slack") refuse(`the label ${LABELS.notify} must be webhook or slack`);
    else {
      const [channel, fault] = readChannel(secret, kind, tenant);
      channels.push(channel);
      if (fault) faults.push(fault);
    }
  }
  return { channels, faults };
}

export function hears(
  { tenant, namespaces }: Channel,
  approval: { namespace: string; namespace_uid: string },
): boolean {
  return tenant ? tenant.uid === approval.namespace_uid : (namespaces?.includes(approval.namespace) ?? true);
}
