import type { Auth } from "../../crds/common.ts";
import type { ExternalAppSpec } from "../../crds/external-app.ts";
import { LABELS } from "../../crds/names.ts";
import { canCarryCredential, isFieldValue } from "../http/headers.ts";
import type { CredentialConfig } from "./config.ts";
import { suggestion } from "./nearest.ts";
import type { FieldPath, Finding, Report } from "./problem.ts";
import type { Secrets } from "./secret.ts";
import { fieldsOf, fill, isMalformed, templatesOf } from "./template.ts";

type Spec = Pick<ExternalAppSpec, "auth" | "credentials" | "oauth" | "parameters" | "perUser">;

/** A labelled Secret's values, without the line end that an editor or `echo` leaves. */
export function readSecret(secrets: Secrets, name: string): Record<string, string> | undefined {
  const secret = secrets.get(name);
  if (secret?.labels[LABELS.credential] !== "true") return undefined;
  const trim = (value: string): string => value.replace(/^\uFEFF/, "").replace(/(?<![\r\n])[\r\n]+$/, "");
  return Object.fromEntries(Object.entries(secret.data).map(([key, value]) => [key, trim(value)]));
}

export function secretMissing(name: string, where: string, path: FieldPath): Finding {
  const message = `no Secret "${name}" in ${where} has the label ${LABELS.credential}: "true"; create or label it`;
  return { severity: "waiting", reason: "SecretMissing", path, message };
}

export function checkHeaderTemplate(name: string, template: string): string | undefined {
  if (!canCarryCredential(name)) return `${JSON.stringify(name)} cannot carry a credential; name another header`;
  return isFieldValue(template) ? undefined : "a header holds only printable ASCII, with no line break or outer space";
}

function checkAuth(auth: Auth, report: Report): void {
  const invalid = (path: FieldPath, message: string): void =>
    report({ severity: "invalid", reason: "InvalidAuth", path: ["spec", "auth", ...path], message });
  for (const { path, template } of templatesOf(auth)) {
    const fault = path[0] === "headers" ? checkHeaderTemplate(path[1], template) : undefined;
    if (fault) invalid(path, fault);
    else if (isMalformed(template)) invalid(path, 'write a field as {name}, such as "Bearer {token}"');
    else if (path[1] === "") invalid(path, "a query parameter needs a name");
  }
  const names = [...Object.keys(auth.headers ?? {}), ...(auth.basic ? ["Authorization"] : [])];
  const twice = names.find((name, index) => names.findIndex((any) => any.toLowerCase() === name.toLowerCase()) < index);
  if (twice) invalid(["headers"], `${twice} is set twice (basic sets Authorization); keep one`);
}

const pick = (values: Record<string, string>, names: string[]): Record<string, string> =>
  Object.fromEntries(
    Object.entries(values)
      .filter(([name]) => names.includes(name))
      .sort(),
  );

export function compileCredential(spec: Spec, namespace: string, secrets: Secrets, report: Report): CredentialConfig {
  const { auth, credentials, parameters = {} } = spec;
  if (auth) checkAuth(auth, report);
  if (spec.oauth || spec.perUser) {
    const message = "this release holds no credentials for single users, so every user reads as not connected";
    report({ severity: "notice", reason: "NotConnected", path: ["spec", spec.oauth ? "oauth" : "perUser"], message });
    return { state: "unconnected" };
  }
  if (!auth) {
    const message =
      'nothing says where the credential goes; add auth, such as {headers: {Authorization: "Bearer {token}"}}';
    if (credentials) report({ severity: "invalid", reason: "InvalidAuth", path: ["spec", "credentials"], message });
    return { state: "none" };
  }

  const templates = templatesOf(auth);
  const used = templates.flatMap(({ template }) => fieldsOf(template));
  if (!credentials && used.some((name) => !Object.hasOwn(parameters, name))) {
    const message = "there is no credentials.secretRef to fill the templates, so requests go out without a credential";
    report({ severity: "notice", reason: "NotConnected", path: ["spec", "auth"], message });
    return { state: "unconnected" };
  }
  const name = credentials?.secretRef.name;
  const fields = name === undefined ? {} : readSecret(secrets, name);
  if (!fields) {
    report(secretMissing(name ?? "", `namespace ${namespace}`, ["spec", "credentials", "secretRef", "name"]));
    return { state: "faulty", why: "its Secret is missing" };
  }

  const values = { ...parameters, ...fields };
  for (const { path, template } of templates) {
    const faulty = (reason: string, message: string): CredentialConfig => {
      report({ severity: "waiting", reason, path: ["spec", "auth", ...path], message });
      return { state: "faulty", why: "its Secret does not fit its templates" };
    };
    const lacking = fieldsOf(template).find((field) => !Object.hasOwn(values, field));
    if (lacking) {
      return faulty(
        "SecretKeyMissing",
        `Secret "${name}" has no key "${lacking}"${suggestion(lacking, Object.keys(values))}`,
      );
    }
    const filled = fill(template, values);
    const empty = path[0] === "basic" ? undefined : fieldsOf(template).find((field) => fields[field] === "");
    if (empty) return faulty("SecretValueInvalid", `the key "${empty}" of Secret "${name}" is empty`);
    if (path[0] === "headers" && !isFieldValue(filled)) {
      return faulty("SecretValueInvalid", "the value has a line break, an outer space or a character outside ASCII");
    }
    if (path[0] === "basic" && path[1] === "username" && filled.includes(":")) {
      return faulty("SecretValueInvalid", "a Basic user name cannot hold a colon");
    }
  }
  return { state: "ready", auth, fields: pick(fields, used), parameters: pick(parameters, used) };
}
