// Files as an earlier release wrote them. Their keys protect nothing.
import { X509Certificate } from "node:crypto";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { StateFolder } from "../../../cli/state/state.ts";
import { Keyring } from "../../../lib/store/keyring.ts";
import { folderWith } from "../../support/cli.ts";

test("a stored state folder keeps its CA, key and token", async () => {
  const [stored, folder] = [join(import.meta.dirname, "state-1"), folderWith()];
  const read = (name) => readFileSync(join(stored, name), "utf8");
  cpSync(stored, folder, { recursive: true });
  const root = new X509Certificate(read("ca.pem"));
  vi.setSystemTime(Date.parse(root.validFrom) + 7 * 86_400_000);
  onTestFinished(() => void vi.useRealTimers());

  const state = new StateFolder(folder);
  const { cert } = await (await state.authority()).issue(["a.test"]);
  expect(new X509Certificate(cert).verify(root.publicKey)).toBe(true);
  expect(await state.secret("token")).toBe(read("token").trim());
  expect(new Keyring(await state.secret("encryption-key")).id).toBe("e2f4151fb47131d2");
});
