// The page that says what each catalog holds.
import type { Catalog } from "../../crds/catalog.ts";
import type { CredentialPlaces } from "../../crds/common.ts";
import type { Schema } from "../../crds/schema.ts";
import { AWS, CUSTOM, USUAL, USUAL_PARAMETERS } from "../../lib/policy/match/credential-places.ts";
import { FOLDER } from "./providers.ts";
import { fieldsOf } from "./references.ts";
import { code, codes, pageHead, table } from "./table.ts";

const tableIfAny = (head: string[], rows: string[][]): string[] => (rows.length > 0 ? [table(head, rows)] : []);

const placesIn = ({ handOuts, ...places }: CredentialPlaces): string =>
  Object.entries(places)
    .map(([kind, names]) => `${kind} ${codes(names)}`)
    .join("; ");

function factsOf(catalog: Catalog): string[][] {
  const verbatim = Object.keys(catalog.actions).filter((id) => catalog.actions[id]?.verbatim);
  return Object.entries({
    URLs: codes(catalog.urls),
    "Further URLs, unless another target names the host": codes(catalog.otherUrls ?? []),
    "git's requests": codes(catalog.git?.urls ?? []),
    Placeholders: codes(catalog.env ?? []) + (catalog.placeholder ? `, which hold \`${catalog.placeholder}\`` : ""),
    "OAuth scopes": codes(catalog.oauth?.scopes ?? []),
    "Further [credential places](#credential-places)": placesIn(catalog.credentialPlaces),
    "Masked in answers": codes(catalog.mask ?? []) + (verbatim.length > 0 ? `, except in ${codes(verbatim)}` : ""),
  }).filter(([, value]) => value);
}

function sectionOf(name: string, catalog: Catalog): string[] {
  const actions = Object.entries(catalog.actions);
  const lookups = Object.entries(catalog.lookups ?? {}).map(([id, { from, read, card, pin, unchanged = [] }]) => [
    code(id),
    codes(Object.keys({ ...from, ...read })),
    Object.keys(card ?? {}).join(", "),
    codes([...Object.values(pin ?? {}), ...unchanged]),
  ]);
  const sideEffects = actions.flatMap(([id, { match }]) =>
    match.filter((line) => line.startsWith("also ")).map((line) => [code(id), code(line.slice("also ".length))]),
  );
  return [
    `## ${catalog.displayName}\n`,
    `\`provider: ${name}\`. The routes are in \`${FOLDER}/${name}.yaml\`.\n`,
    ...tableIfAny(["Setting", "Value"], factsOf(catalog)),
    ...(catalog.notes ? [...catalog.notes.map((note) => `- ${note}`), ""] : []),
    ...tableIfAny(
      ["Action", "Default", "What it does", "Why this default"],
      actions.map(([id, { default: policy = "ASK", description, why = "" }]) => [code(id), policy, description, why]),
    ),
    ...tableIfAny(["Side effect", "Of this request"], sideEffects),
    ...tableIfAny(["Lookup", "Params", "On the card", "A yes is bound to"], lookups),
  ];
}

export function providerReference(catalogs: Record<string, Catalog>, format: Schema): string {
  const all = Object.entries(catalogs);
  const coverage = all.flatMap(([name, { actions, coverage: of }]) =>
    of ? [[code(name), of.source, String(Object.keys(actions).length), of.operations, of.writes]] : [],
  );
  return [
    pageHead("Providers and their actions", `${FOLDER}/`),
    "The [built-in providers](../guides/providers.md), and the verdict that each action gets when no rule names it.\n",
    `${all.map(([, { displayName }]) => `[${displayName}](#${displayName.toLowerCase().replaceAll(" ", "-")})`).join(" · ")}\n`,
    ...all.flatMap(([name, catalog]) => sectionOf(name, catalog)),
    "## Credential places\n",
    "Where the gate looks for a [sandbox's own credential](../guides/credentials.md#foreign-credentials), besides the places in `auth`.\n",
    ...tableIfAny(
      ["On the host of", "Places"],
      [
        ["Every target", `${placesIn(USUAL)}; in the query ${codes(USUAL_PARAMETERS)}`],
        ["A custom app or an MCP server", placesIn(CUSTOM)],
        ["One with `auth.aws`, in place of that", placesIn(AWS)],
      ],
    ),
    "## Coverage\n",
    "The operations that get a named action, by `npm run test:vendors` with the versions in `test/vendors/package-lock.json`.\n",
    ...tableIfAny(["Provider", "Description", "Actions", "Operations covered", "Writes covered"], coverage),
    "## Catalog\n",
    "The fields for [writing a provider](../guides/providers.md#writing-a-provider). Those that an app has too are in [Resources](resources.md).\n",
    ...fieldsOf(ownFields(format), "Catalog"),
  ].join("\n");
}

const IN_RESOURCES = ["auth", "credentialPlaces", "oauth", "matching", "websocket", "usage", "rules"];

/** Without the insides of the fields that the resource reference lists, and with those of the maps. */
function ownFields(schema: Schema): Schema {
  const fields = Object.entries(schema.properties ?? {}).map(([name, field]): [string, Schema] => {
    const { type, description, additionalProperties: values } = field;
    if (IN_RESOURCES.includes(name)) return [name, { type, description }];
    if (typeof values === "object" && values.properties) return [`${name}.NAME`, { ...values, description }];
    return [name, ownFields(field)];
  });
  return { ...schema, properties: Object.fromEntries(fields), items: schema.items && ownFields(schema.items) };
}
