// Runs `tidegate demo` on a terminal, approves its refund, and draws what it printed as the README's animation.
// Each step of the tour is one frame, which stays long enough to read. It needs util-linux's `script`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";

const COLUMNS = 92;
const [CELL, LINE, MARGIN] = [8.45, 19, 20];
const COLOURS = { 1: "#ffffff", 2: "#8b949e", 31: "#ff7b72", 32: "#7ee787", 33: "#e3b341", 36: "#79c0ff" };
const ESCAPE = "\u001b";

async function record() {
  const demo = spawn("script", ["-qec", `stty cols ${COLUMNS} rows 50; node dist/cli/main.js demo`, "/dev/null"], {
    env: { PATH: process.env.PATH, TERM: "xterm-256color", LANG: "C.UTF-8" },
    stdio: ["pipe", "pipe", "inherit"],
  });
  let output = "";
  let answered = false;
  demo.stdout.setEncoding("utf8").on("data", (text) => {
    output += text;
    if (answered || !/Approve \w+\?/.test(stripVTControlCharacters(output))) return;
    answered = true;
    setTimeout(() => demo.stdin.write("y\r"), 1500);
  });
  const [status] = await once(demo, "close");
  if (status !== 0) throw new Error(`The demo ended with ${status}:\n${output}`);
  return output;
}

/** The rows that a terminal shows for one line, as characters with their colours. */
function rowsOf(line) {
  const cells = line.split(ESCAPE).flatMap((part, index) => {
    const fill = COLOURS[/^\[(\d+)m/.exec(part)?.[1]];
    const text = stripVTControlCharacters(index > 0 ? ESCAPE + part : part).replace(/\p{Cc}/gu, "");
    return [...text].map((character) => ({ character, fill }));
  });
  const rows = [];
  do rows.push(cells.splice(0, COLUMNS));
  while (cells.length > 0);
  return rows;
}

function textOf(cells, row) {
  const spans = cells.map(({ character, fill }, index) => {
    const opens = index === 0 || cells[index - 1].fill !== fill;
    const closes = index === cells.length - 1 || cells[index + 1].fill !== fill;
    const safe = /[&<>]/.test(character) ? `&#${character.codePointAt(0)};` : character;
    return `${fill && opens ? `<tspan fill="${fill}">` : ""}${safe}${fill && closes ? "</tspan>" : ""}`;
  });
  return `<text x="${MARGIN}" y="${MARGIN + LINE * (row + 0.75)}" xml:space="preserve">${spans.join("")}</text>`;
}

function draw(frames) {
  const seconds = frames.map((rows) => 2 + rows.length * 0.4);
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  const width = Math.ceil(COLUMNS * CELL + 2 * MARGIN);
  const height = Math.max(...frames.map((rows) => rows.length)) * LINE + 2 * MARGIN;
  const stops = frames.map((_, index) => {
    const percent = ((100 * sum(seconds.slice(0, index))) / sum(seconds)).toFixed(2);
    return `${percent}% { transform: translateY(${-index * height}px) }`;
  });
  const groups = frames.map(
    (rows, index) => `<g transform="translate(0 ${index * height})">\n${rows.map(textOf).join("\n")}\n</g>`,
  );
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
<title>A run of tidegate demo</title>
<style>
text { font-family: ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; font-size: 14px }
#tour { animation: tour ${sum(seconds).toFixed(1)}s step-end infinite }
@keyframes tour { ${stops.join(" ")} }
@media (prefers-reduced-motion) { #tour { animation: none } }
</style>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
<g id="tour" fill="#c9d1d9">
${groups.join("\n")}
</g>
</svg>
`;
}

// Steps share a frame while they fit into the height of the longest.
const steps = `$ tidegate demo\n${await record()}`
  .split(new RegExp(`\n(?=${ESCAPE}\\[1m\\d\\. )`))
  .map((step) => step.split("\n").flatMap(rowsOf));
const longest = Math.max(...steps.map((rows) => rows.length));
const frames = [[]];
for (const rows of steps) {
  if (frames.at(-1).length + rows.length > longest) frames.push([]);
  frames.at(-1).push(...rows);
}
writeFileSync("docs/demo.svg", draw(frames));
