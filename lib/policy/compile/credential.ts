import type { Auth } from "../../../crds/common.ts";
import { formatOrigin } from "../../http/request.ts";
import type { CredentialConfig, Fields, PersonalConfig } from "../model/credential-config.ts";
import { suggestion } from "../model/nearest.ts";
import type { FieldPath } from "../model/problem.ts";
import { fieldsOf } from "../model/template.ts";
import { AWS_TOKEN, checkAuth, misfit, placesOf } from "./check-auth.ts";
import type { CredentialContext, CredentialSpec } from "./credential-context.ts";
import { compileMint } from "./mint.ts";
import { compileOAuth } from "./oauth.ts";
import { readSecret, secretMissing } from "./secret.ts";

const BEARER: Auth = { headers: { Authorization: "Bearer {access_token}" } };

const pick = (values: Fields, names: string[]): Fields =>
  Object.fromEntries(
    Object.entries(values)
      .filter(([name]) => names.includes(name))
      .sort(),
  );

/** The fields that say who is calling: those in Authorization, or else those named like a secret, or else all. */
function identifying(auth: Auth, used: string[]): string[] {
  const inAuthorization = placesOf(auth)
    .filter(
      ({ path: [place, name = ""] }) =>
        place !== "query" && (place !== "headers" || /^authorization$/i.test(`${name}`)),
    )
    .flatMap(({ template }) => fieldsOf(template));
  const choices = [
    used.filter((name) => inAuthorization.includes(name)),
    used.filter((name) => /token|key|secret|pass/i.test(name)),
  ];
  return choices.find((names) => names.length > 0) ?? used;
}

/** A user never varies a request that the organization's token signs, unless its Secret leaves them a field to fill. */
function compilePersonal(
  spec: CredentialSpec,
  auth: Auth,
  secret: Fields,
  context: CredentialContext,
): PersonalConfig | undefined {
  const { parameters = {} } = spec;
  const named = [...new Set(placesOf(auth).flatMap(({ template }) => fieldsOf(template)))];
  const used = named.filter((name) => Object.hasOwn(secret, name) || !Object.hasOwn(parameters, name));
  const connect = spec.oauth && compileOAuth(spec.oauth, parameters, context);
  const given = ["access_token", ...Object.keys(connect?.oauth.keep ?? {})];
  const lacking = used.filter((name) => !Object.hasOwn(secret, name));
  const invalid = (message: string): void =>
    context.report({ severity: "invalid", reason: "InvalidAuth", path: ["spec", "auth"], message });
  if (connect && !used.some((name) => given.includes(name))) invalid("with oauth, a template must use {access_token}");
  else if (used.length === 0 && spec.perUser)
    invalid("with perUser, a template must have a {field} for the user to fill");
  else if (connect && !spec.credentials && lacking.some((name) => !given.includes(name))) {
    invalid(
      `OAuth gives ${given.map((name) => `{${name}}`).join(", ")}; put any other field in parameters or in a Secret`,
    );
  }
  if (used.length === 0) return undefined;

  const identity = connect ? used.filter((name) => given.includes(name)) : identifying(auth, used);
  const replaces = connect || spec.perUser || lacking.length === 0 || identity.every((name) => lacking.includes(name));
  const required = used.filter((name) => lacking.includes(name) || (replaces && identity.includes(name)));
  const rest = used.filter((name) => !required.includes(name));
  return {
    auth,
    parameters: pick(parameters, named),
    shared: pick(secret, rest),
    required,
    optional: [...(replaces && !connect ? rest : []), ...(auth.aws ? [AWS_TOKEN] : [])],
    destinations: context.resource
      ? [context.resource]
      : [...new Set(context.urls.filter(({ other }) => !other).map(formatOrigin))].sort(),
    ...connect,
  };
}

function compileShared(spec: CredentialSpec, auth: Auth, secret: Fields, context: CredentialContext): CredentialConfig {
  const { credentials, parameters = {} } = spec;
  const faulty = (reason: string, path: FieldPath, message: string): CredentialConfig => {
    context.report({ severity: "waiting", reason, path: ["spec", "auth", ...path], message });
    return { state: "faulty", why: "its Secret does not fit its templates" };
  };
  const mint = credentials?.mint && compileMint(credentials.mint, secret, context);
  if (credentials?.mint && !mint) return { state: "faulty", why: "its Secret cannot mint tokens" };
  const fields = mint ? { access_token: "minted" } : secret;
  const known = Object.keys({ ...parameters, ...fields });
  const places = placesOf(auth);
  const used = places.flatMap(({ template }) => fieldsOf(template));

  for (const { path, template } of places) {
    const lacking = fieldsOf(template).find((name) => !known.includes(name));
    if (lacking === undefined) continue;
    if (mint) return faulty("InvalidAuth", path, "a minted token is {access_token}; put any other field in parameters");
    if (credentials) {
      const message = `Secret "${credentials.secretRef.name}" has no key "${lacking}"${suggestion(lacking, known)}`;
      return faulty("SecretKeyMissing", path, message);
    }
    const message =
      "there is no credentials.secretRef to fill the templates, so requests go out without a credential until their user stores one; set perUser if that is meant";
    context.report({ severity: "notice", reason: "NotConnected", path: ["spec", "auth"], message });
    return { state: "unconnected" };
  }
  if (credentials && used.length === 0) {
    const message = 'no template uses the Secret, so nothing of it is sent; write a field, as in "Bearer {token}"';
    context.report({ severity: "notice", reason: "SecretUnused", path: ["spec", "auth"], message });
  }
  const fault = misfit(auth, fields, parameters, credentials?.secretRef);
  if (fault) return faulty("SecretValueInvalid", fault.path, fault.message);
  const kept = mint ? {} : pick(fields, auth.aws ? [...used, AWS_TOKEN] : used);
  return { state: "ready", auth, fields: kept, parameters: pick(parameters, used), ...(mint && { mint }) };
}

export function compileCredential(spec: CredentialSpec, context: CredentialContext): CredentialConfig {
  const { namespace, secrets, report } = context;
  const { credentials, oauth, perUser } = spec;
  const auth = spec.auth ?? (oauth || credentials?.mint ? BEARER : undefined);
  const invalid = (path: FieldPath, message: string): CredentialConfig => {
    report({ severity: "invalid", reason: "InvalidAuth", path: ["spec", ...path], message });
    return { state: "none" };
  };
  if (!auth) {
    const message =
      'nothing says where the credential goes; add auth, such as {headers: {Authorization: "Bearer {token}"}}';
    return credentials || perUser ? invalid([credentials ? "credentials" : "perUser"], message) : { state: "none" };
  }
  checkAuth(auth, report);
  if (credentials?.mint && (oauth || perUser)) {
    return invalid(
      ["credentials", "mint"],
      "minted tokens are the organization's, which oauth and perUser rule out; keep one",
    );
  }

  const name = credentials?.secretRef.name;
  const secret = name === undefined ? {} : readSecret(secrets, name);
  const personal = compilePersonal(spec, auth, credentials?.mint ? {} : (secret ?? {}), context);
  if (!secret) {
    report(secretMissing(name ?? "", namespace, ["spec", "credentials", "secretRef", "name"]));
    return { state: "faulty", why: "its Secret is missing", personal };
  }
  if (!oauth && !perUser) return { ...compileShared(spec, auth, secret, context), personal };

  const fault = personal && misfit(auth, personal.shared, personal.parameters, credentials?.secretRef);
  if (!fault) return { state: "unconnected", personal };
  const path = ["spec", "auth", ...fault.path];
  report({ severity: "waiting", reason: "SecretValueInvalid", path, message: fault.message });
  return { state: "unconnected", personal: { ...personal, fault: "its Secret does not fit its templates" } };
}
