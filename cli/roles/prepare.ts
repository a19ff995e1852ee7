import { readFile } from "node:fs/promises";
import { parse } from "yaml";
import { PLURALS } from "../../crds/names.ts";
import { KubeClient } from "../../lib/kube/client.ts";
import { ensurePasswords, upgradeDefinition } from "../../operator/controllers/prepare.ts";
import { PACKAGE } from "../package.ts";

export async function prepare({ namespace, crds }: { namespace: string; crds: boolean }): Promise<void> {
  const client = new KubeClient();
  await ensurePasswords(client, namespace);
  for (const plural of crds ? Object.values(PLURALS) : []) {
    const file = new URL(`../../../charts/tidegate/crds/${plural}.yaml`, import.meta.url);
    await upgradeDefinition(client, parse(await readFile(file, "utf8")), PACKAGE.version);
  }
}
