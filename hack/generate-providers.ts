// Checks the catalogs in crds/providers/, and gives them as the JSON that lib/policy imports.
import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { Ajv } from "ajv";
import { parse } from "yaml";
import type { Catalog } from "../crds/catalog.ts";
import type { Schema } from "../crds/schema.ts";
import { expandMatch } from "../lib/policy/catalog-match.ts";
import { parseRoute } from "../lib/policy/route.ts";

const FOLDER = "crds/providers";

/** A CRD's schema lets unknown fields pass, since Kubernetes refuses them itself. */
function closed(schema: Schema): Schema {
  const close = (_: string, value: Schema): Schema =>
    value?.type === "object" && value.properties ? { ...value, additionalProperties: false } : value;
  return JSON.parse(JSON.stringify(schema), close);
}

function checkMatches(catalog: Catalog): void {
  for (const [id, { match }] of Object.entries(catalog.actions)) {
    for (const line of match) {
      try {
        for (const { path } of expandMatch(line, catalog)) {
          const route = parseRoute(path);
          if (typeof route === "string") throw new Error(route);
        }
      } catch (error) {
        throw new Error(`${id}: ${line}: ${(error as Error).message}`);
      }
    }
  }
}

export function readCatalogs(schema: Schema): Record<string, Catalog> {
  const validate = new Ajv({ strict: false }).compile<Catalog>(closed(schema));
  const read = (file: string): [string, Catalog] => {
    try {
      const catalog: unknown = parse(readFileSync(`${FOLDER}/${file}`, "utf8"));
      if (!validate(catalog)) {
        const [fault] = validate.errors ?? [];
        throw new Error(`${fault?.instancePath} ${fault?.message} ${JSON.stringify(fault?.params)}`);
      }
      checkMatches(catalog);
      return [basename(file, ".yaml"), catalog];
    } catch (error) {
      throw new Error(`${FOLDER}/${file}: ${(error as Error).message}`);
    }
  };
  const files = readdirSync(FOLDER).filter((file) => file.endsWith(".yaml"));
  return Object.fromEntries(files.sort().map(read));
}
