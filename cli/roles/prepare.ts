import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { PLURALS } from "../../crds/names.ts";
import { KubeClient } from "../../lib/kube/client.ts";
import { PACKAGE, packageFile } from "../../lib/package.ts";
import { ensureCertificates, ensurePasswords, upgradeDefinition } from "../../operator/controllers/prepare.ts";

export interface PrepareOptions {
  namespace: string;
  crds: boolean;
  /** A folder. */
  certificates?: string;
}

export async function prepare({ namespace, crds, certificates }: PrepareOptions): Promise<void> {
  const client = new KubeClient();
  await ensurePasswords(client, namespace);
  for (const [name, pem] of Object.entries(await ensureCertificates(client, namespace)))
    if (certificates) await writeFile(join(certificates, name), pem);
  for (const plural of crds ? Object.values(PLURALS) : []) {
    const file = packageFile(`charts/tidegate/crds/${plural}.yaml`);
    await upgradeDefinition(client, parse(await readFile(file, "utf8")), PACKAGE.version);
  }
}
