import { styleText } from "node:util";

export type Style = Parameters<typeof styleText>[0];

/** Colours only what goes to a terminal that wants it. */
export function painter(stream: NodeJS.WriteStream): (style: Style, text: string) => string {
  return (style, text) => (stream.isTTY && stream.hasColors() ? styleText(style, text) : text);
}
