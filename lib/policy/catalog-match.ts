// The short notation in which a catalog writes its matches.
import type { Catalog } from "../../crds/catalog.ts";
import type { Match } from "../../crds/external-app.ts";

const INNERMOST = /\(([^()[\]]*)\)|\[([^()[\]]*)\]/;

/** Every text that a pattern stands for: (a|b) is a choice, and [a|b] a choice that may be left out. */
export function spellOut(pattern: string): string[] {
  const group = INNERMOST.exec(pattern);
  if (!group) return [pattern];
  const [whole, required, optional = ""] = group;
  const choices = (required ?? `|${optional}`).split("|");
  const around = (choice: string): string =>
    pattern.slice(0, group.index) + choice + pattern.slice(group.index + whole.length);
  return [...new Set(choices.flatMap((choice) => spellOut(around(choice))))];
}

function substitute(text: string, define: Record<string, string>): string {
  return text.replace(/\$(\w+)/g, (_, name: string) => {
    const value = define[name];
    if (value === undefined) throw new Error(`$${name} is not under define`);
    return substitute(value, define);
  });
}

/** Reads one line of an action's match. It throws on a faulty one, which `npm run generate` has ruled out. */
export function expandMatch(line: string, catalog: Omit<Catalog, "actions">): Match[] {
  const [pattern = ""] = line.split(/\s+when\s+/);
  const [verb = "", ...words] = substitute(pattern, catalog.define ?? {}).split(/\s+/);
  // A long line may be folded after a |.
  const subjects = words.join(" ").replaceAll("| ", "|").split(" ").flatMap(spellOut);
  const faulty = subjects.find((subject) => !/^[^()[\]|]+$/.test(subject));
  if (faulty !== undefined) throw new Error(`"${faulty}" is empty or has a stray bracket or |`);
  return subjects.map((path): Match => {
    if (verb === "query" || verb === "mutation" || verb === "subscription") {
      if (!catalog.graphql) throw new Error("graphql must name the endpoint's path");
      return { path: catalog.graphql, graphql: { operation: verb, field: path } };
    }
    if (verb === "fetch" || verb === "push") return { path, git: verb };
    if (verb === "batch") return { path, methods: ["POST"] };
    if (!/^((GET|POST|PUT|PATCH|DELETE)(,|$))+$/.test(verb)) {
      throw new Error("a match starts with methods, query, mutation, subscription, fetch, push or batch");
    }
    const aliases: Catalog["methodAliases"] = { GET: ["HEAD"], ...catalog.methodAliases };
    return { path, methods: [...new Set(verb.split(",").flatMap((method) => [method, ...(aliases[method] ?? [])]))] };
  });
}
