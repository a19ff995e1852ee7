// Checks Signature Version 4 as AWS describes it, with nothing but Node's hashes.
import { createHash, createHmac } from "node:crypto";
import { policy, resource, secret } from "./gate.ts";

export const AWS_KEYS = {
  access_key_id: "AKIAIOSFODNN7EXAMPLE",
  secret_access_key: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
  session_token: "session/token+0123456789==",
};

export const awsApp = (aws = {}, rule = "ALWAYS") => [
  secret("aws", AWS_KEYS),
  resource("ExternalApp", "shop", {
    urls: ["https://a.test/*"],
    credentials: { secretRef: { name: "aws" } },
    auth: { aws },
  }),
  policy([{ action: "*", policy: rule }]),
];

export const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const hmac = (key, text) => createHmac("sha256", key).update(text).digest();
const encode = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

export const signText = (scope, ...lines) =>
  [...scope.split("/"), lines.join("\n")].reduce(hmac, `AWS4${AWS_KEYS.secret_access_key}`).toString("hex");

/** What is wrong with a request's signature, or undefined. */
export function signatureFault({ method, url, headers, body }) {
  const [, keyId, scope, list, signature] =
    /^AWS4-HMAC-SHA256 Credential=(\w+)\/(\S+), SignedHeaders=(\S+), Signature=(\w+)$/.exec(headers.authorization) ??
    [];
  if (keyId !== AWS_KEYS.access_key_id || headers["x-amz-security-token"] !== AWS_KEYS.session_token)
    return "unknown key";
  const names = list.split(";");
  if (
    ["host", ...Object.keys(headers).filter((name) => name.startsWith("x-amz-"))].some((name) => !names.includes(name))
  )
    return "unsigned header";
  const isS3 = scope.includes("/s3/");
  const payload = headers["x-amz-content-sha256"] ?? (isS3 ? "" : sha256(body));
  if (!/^(UNSIGNED|STREAMING)-/.test(payload) && payload !== sha256(body)) return "wrong payload hash";

  const [path, query] = url.split("?");
  const segments = path.split("/").map((segment) => encode(isS3 ? decodeURIComponent(segment) : segment));
  const fields = [...new URLSearchParams(query)].map((pair) => pair.map(encode).join("\0")).sort();
  const lines = names.map((name) => `${name}:${(headers[name] ?? headers[":authority"]).replace(/ +/g, " ")}\n`);
  const canonical = [method, segments.join("/"), fields.join("&").replaceAll("\0", "="), lines.join(""), list, payload];
  const expected = signText(
    scope,
    "AWS4-HMAC-SHA256",
    headers["x-amz-date"],
    scope,
    sha256(Buffer.from(canonical.join("\n"), "latin1")),
  );
  return signature === expected ? undefined : "wrong signature";
}
