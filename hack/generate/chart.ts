// The chart's page, from the comments of its values file and from its roles.
import { readFileSync } from "node:fs";
import { isMap, type Node, parse, parseDocument, type Scalar, stringify, type YAMLMap } from "yaml";
import { code, codes, pageHead, table } from "./table.ts";

const ONE_LINE = { collectionStyle: "flow", flowCollectionPadding: false, lineWidth: 0 } as const;

const read = (name: string): string => readFileSync(`charts/tidegate/${name}`, "utf8");

function valuesOf(map: YAMLMap, prefix: string): string[][] {
  return map.items.flatMap((item, index) => {
    const [key, value] = [item.key as Scalar, item.value as Node];
    // The parser gives the comment above a map's first key to the map.
    const comment = key.commentBefore ?? (index === 0 ? map.commentBefore : "") ?? "";
    const meaning = comment.replace(/\s+/g, " ").replace(/[*<]/g, "\\$&").trim();
    const name = `${prefix}${key.value}`;
    if (isMap(value) && !value.flow)
      return [...(meaning ? [[code(name), "", meaning]] : []), ...valuesOf(value, `${name}.`)];
    return [[code(name), code(stringify(value.toJSON(), ONE_LINE).trim()), meaning]];
  });
}

function roles(): string[][] {
  return read("templates/user-roles.yaml")
    .split("\n---\n")
    .map((text) => {
      const [, name, within, rules = ""] = /\(list \. "(.+?)" "(.+?)"\) }}\n([\s\S]*)/.exec(text) ?? [];
      const written: { verbs: string[]; resources: string[] }[] = parse(rules.replace(/{{.*}}/g, "")).rules;
      const rights = written.map(({ verbs, resources }) => `${verbs.join(", ")} on ${codes(resources)}`);
      return [code(`tidegate-${name}`), code(within), rights.join("; ")];
    });
}

export function chartReference(): string {
  return [
    pageHead("The Helm chart", "charts/tidegate/"),
    "[Install on Kubernetes](../guides/install.md) says how to use it.\n\n## Values\n",
    table(["Value", "Default", "Meaning"], valuesOf(parseDocument(read("values.yaml")).contents as YAMLMap, "")),
    "## Roles\n\nBind these ClusterRoles in a tenant's namespace. Each [route of the API](api.md#routes) names the right that it needs.\n",
    table(["ClusterRole", "Part of", "Rights in `tidegate.dev`"], roles()),
  ].join("\n");
}
