import { expect, test } from "vitest";
import { generateKey, Keyring } from "../../../lib/store/keyring.ts";

const key = generateKey();
const keyring = new Keyring(key);

test("a value comes back as it was, and never seals the same way twice", () => {
  const value = { text: "nul\0 lone\ud800 é" };
  expect(keyring.open(keyring.seal(value, "t/1"), "t/1")).toEqual(value);
  expect(keyring.seal(value, "t/1")).not.toEqual(keyring.seal(value, "t/1"));
});

test("a value opens in no other row and under no other key", () => {
  const sealed = keyring.seal("secret", "t/1");
  const other = new Keyring(generateKey());
  expect(() => keyring.open(sealed, "t/2")).toThrow("copied from another row");
  expect(() => other.open(sealed, "t/1")).toThrow(`under key ${keyring.id}, and this is key ${other.id}`);
  expect(other.digest("guess")).not.toBe(keyring.digest("guess"));
});

test("any changed byte and any cut is noticed", () => {
  const sealed = keyring.seal("secret", "t/1");
  for (const index of sealed.keys()) {
    expect(() => keyring.open(sealed.with(index, sealed[index] ^ 1), "t/1")).toThrow("t/1");
    expect(() => keyring.open(sealed.subarray(0, index), "t/1")).toThrow("t/1");
  }
});

test("a key may be saved with a BOM and a line end, but must be whole", () => {
  expect(new Keyring(`\uFEFF${key}\r\n`).id).toBe(keyring.id);
  for (const bad of ["", "password", key.slice(4), key + key]) expect(() => new Keyring(bad)).toThrow("32 bytes");
});
