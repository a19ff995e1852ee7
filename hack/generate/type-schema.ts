import { type InterfaceDeclaration, type JSDocableNode, Node, type TypeNode } from "ts-morph";
import type { Schema } from "../../crds/schema.ts";

export interface Documentation {
  description: string;
  tags: [name: string, text: string][];
}

/** Reads a doc comment. Several tags may share a line, which TypeScript's own parser does not promise. */
export function documentationOf(node: JSDocableNode): Documentation {
  const text = (node.getJsDocs().at(-1)?.getInnerText() ?? "").replace(/\s+/g, " ");
  const [description = "", ...rest] = text.split(/(?:^| )@(?=[a-z])/);
  const tags = rest.map((tag): [string, string] => {
    const [name = "", ...words] = tag.trim().split(" ");
    return [name, words.join(" ")];
  });
  return { description: description.trim(), tags };
}

const JSON_TAGS = ["default", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "maxProperties"];

function withTags(base: Schema, node: JSDocableNode): Schema {
  const schema = { ...base };
  for (const [name, text] of documentationOf(node).tags) {
    if (JSON_TAGS.includes(name)) Object.assign(schema, { [name]: JSON.parse(text) });
    else if (name === "pattern" || name === "format") Object.assign(schema, { [name]: text });
    else if (name === "hint") schema["x-hint"] = text;
    else if (name === "remarks") schema["x-remarks"] = [...(schema["x-remarks"] ?? []), text];
    else if (name === "integer") schema.type = "integer";
    else if (name === "listMapKey") {
      schema["x-kubernetes-list-type"] = "map";
      schema["x-kubernetes-list-map-keys"] = [text];
    } else if (name === "rule") {
      const [rule, message] = text.split(" :: ");
      if (!rule || !message) throw new Error(`Write @rule as "expression :: message": ${text}`);
      schema["x-kubernetes-validations"] = [...(schema["x-kubernetes-validations"] ?? []), { rule, message }];
    } else throw new Error(`Unknown tag @${name}`);
  }
  return schema;
}

export function interfaceSchema(declaration: InterfaceDeclaration): Schema {
  const properties: Record<string, Schema> = {};
  const required: string[] = [];
  const bases = declaration.getBaseDeclarations().filter(Node.isInterfaceDeclaration);
  for (const property of [declaration, ...bases].flatMap((any) => any.getProperties())) {
    const name = property.getName();
    const { description } = documentationOf(property);
    if (!description) throw new Error(`${declaration.getName()}.${name} needs a doc comment`);
    const schema = withTags({ description, ...typeSchema(property.getTypeNodeOrThrow()) }, property);
    properties[name] = schema;
    if (!property.hasQuestionToken() && schema.default === undefined) required.push(name);
  }
  return withTags({ type: "object", ...(required.length > 0 && { required }), properties }, declaration);
}

/** The structural schema of a TypeScript type. */
export function typeSchema(node: TypeNode): Schema {
  const text = node.getText();
  if (["string", "number", "boolean"].includes(text)) return { type: text };
  if (Node.isArrayTypeNode(node)) return { type: "array", items: typeSchema(node.getElementTypeNode()) };
  if (Node.isUnionTypeNode(node)) {
    return { type: "string", enum: node.getTypeNodes().map((member) => JSON.parse(member.getText())) };
  }
  if (Node.isTypeReference(node)) {
    const values = node.getTypeArguments()[1];
    if (text.startsWith("Record<string,") && values)
      return { type: "object", additionalProperties: typeSchema(values) };
    const symbol = node.getTypeName().getSymbolOrThrow();
    const [declaration] = (symbol.getAliasedSymbol() ?? symbol).getDeclarations();
    if (Node.isInterfaceDeclaration(declaration)) return interfaceSchema(declaration);
    if (Node.isTypeAliasDeclaration(declaration)) {
      return withTags(typeSchema(declaration.getTypeNodeOrThrow()), declaration);
    }
  }
  throw new Error(`No structural schema for the type ${text}`);
}
