// Checks the catalogs in crds/providers/, and gives them as the JSON that lib/policy imports.
import { readdirSync, readFileSync } from "node:fs";
import type { ValidateFunction } from "ajv";
import { parse } from "yaml";
import { schemaFaults } from "../../cli/manifests/schema-faults.ts";
import type { ManifestSchema } from "../../cli/manifests/schemas.ts";
import type { Catalog } from "../../crds/catalog.ts";
import type { Schema } from "../../crds/schema.ts";
import { checkLookup } from "../../lib/policy/compile/check-lookup.ts";
import { checkMatch } from "../../lib/policy/compile/check-match.ts";
import { checkUsage } from "../../lib/policy/compile/check-usage.ts";
import { catalogActions } from "../../lib/policy/match/catalog.ts";
import { expandCard, expandLookups, expandMatch, expandUsage } from "../../lib/policy/match/catalog-match.ts";
import { parseUrl } from "../../lib/policy/match/url-pattern.ts";
import { fieldName } from "../../lib/policy/model/problem.ts";
import { validatorOf } from "../validators.ts";

export const FOLDER = "crds/providers";

/** Runs a step, and puts its place in front of what it throws. */
function at<T>(place: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw new Error(`${place}: ${(error as Error).message}`);
  }
}

function checkCatalog(catalog: Catalog): void {
  const urls = [...catalog.urls, ...(catalog.otherUrls ?? []), ...(catalog.git?.urls ?? [])].map((text) => {
    const url = parseUrl(text.replace(/\{\w+\}/g, "label"));
    if (typeof url === "string") throw new Error(`${text}: ${url}`);
    return url;
  });
  for (const [id, { card, match }] of Object.entries(catalog.actions)) {
    const stray = expandCard(card ?? {}).find(({ from }) => !/^(params|query|body|args)(\.[^.]+)*$/.test(from));
    if (stray) throw new Error(`${id}: the card's "${stray.from}" does not start with params, query, body or args`);
    for (const line of match) {
      at(`${id}: ${line}`, () => {
        for (const one of expandMatch(line, catalog)) {
          const fault = checkMatch(one, urls);
          if (fault) throw new Error(`${one.path}: ${fault.message}`);
        }
      });
    }
  }
  for (const lookup of expandLookups(catalog)) {
    const fault = checkLookup(lookup, catalogActions(catalog));
    if (fault) throw new Error(`lookups.${lookup.name}.${fault.field}: ${fault.message}`);
  }
  for (const [index, usage] of expandUsage(catalog).entries()) {
    const fault = checkUsage(usage, catalogActions(catalog));
    if (fault) throw new Error(`usage[${index}].${fault.field}: ${fault.message}`);
  }
}

function readCatalog(text: string, schema: ManifestSchema, isValid: ValidateFunction): Catalog {
  const catalog = parse(text);
  const copy = structuredClone(catalog);
  const [fault] = isValid(copy) ? [] : schemaFaults(isValid.errors ?? [], schema, copy, false);
  if (fault) throw new Error(`${fieldName(fault.path)}: ${fault.message}`);
  checkCatalog(catalog);
  return catalog;
}

export function readCatalogs(schema: Schema): Record<string, Catalog> {
  const isValid = validatorOf(schema);
  const files = readdirSync(FOLDER).filter((file) => /\.ya?ml$/.test(file));
  return Object.fromEntries(
    files.sort().map((file) => {
      const path = `${FOLDER}/${file}`;
      return [file.replace(/\.\w+$/, ""), at(path, () => readCatalog(readFileSync(path, "utf8"), schema, isValid))];
    }),
  );
}
