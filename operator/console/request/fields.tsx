import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Field } from "../../../lib/cards/card.ts";
import type { Part } from "../../../lib/cards/contents.ts";
import { type CarriedFile, safeName } from "../../../lib/cards/files.ts";
import { count, Text } from "../text.tsx";

const FOLDED = { characters: 700, lines: 12 };
/** How much more each click lays out. A card's own fields fit in one step. */
const STEP = { characters: 256 * 1024, fields: 1000 };

/** A long value is folded, so that it cannot push the fields below it out of sight. */
export function Value({ value, cut }: Pick<Field, "value" | "cut">): VNode {
  const [taken, setTaken] = useState(0);
  const first =
    taken > 0
      ? value.slice(0, taken * STEP.characters)
      : value.slice(0, FOLDED.characters).split("\n", FOLDED.lines).join("\n");
  // Half of a line break or of a character would be marked as invisible.
  const start = first.length < value.length ? first.replace(/(\r|\p{Cs})$/u, "") : first;
  if (start.length < value.trimEnd().length || (cut && taken === 0)) {
    const left = value.length - start.length + (cut ? cut.characters + cut.end.length : 0);
    return (
      <>
        <Text lines>{start}</Text>
        <button type="button" class="fold" onClick={stayingNear(() => setTaken(taken + 1))}>
          Show {left > STEP.characters && !cut ? `more of ${count(left, "character")}` : count(left, "more character")}
        </button>
      </>
    );
  }
  return (
    <>
      {value === "" ? <em>empty</em> : <Text lines>{value}</Text>}
      {cut && <span class="gap">{count(cut.characters, "character")} left out here: see the whole request</span>}
      {cut && <Text lines>{cut.end}</Text>}
    </>
  );
}

/** For a button that may go away, and would take the focus with it. */
const stayingNear =
  (act: () => void) =>
  ({ currentTarget }: { currentTarget: HTMLElement }): void => {
    const { parentElement } = currentTarget;
    parentElement?.setAttribute("tabindex", "-1");
    parentElement?.focus({ preventScroll: true });
    act();
  };

/** The browser never learns the file's own type, so it can only save it. */
export function Download({ file, children }: { file: CarriedFile; children: string }): VNode {
  function save(): void {
    const href = URL.createObjectURL(new Blob([new Uint8Array(file.bytes)], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: safeName(file) }).click();
    URL.revokeObjectURL(href);
  }
  return (
    <button type="button" class="save" onClick={save}>
      {children}
    </button>
  );
}

export function Fields({ fields }: Pick<Part, "fields">): VNode {
  const [shown, setShown] = useState(STEP.fields);
  return (
    <div>
      <dl class="fields">
        {fields.slice(0, shown).map(({ label, key, value, cut, file }, index) => (
          <div key={index} class={label && label === fields[index - 1]?.label && !key && !file ? "again" : undefined}>
            <dt>
              {label && <Text>{label}</Text>}
              {(key || !label) && <Text as="code">{key ?? "body"}</Text>}
            </dt>
            <dd class={file || label === "HTML" || label === "Source" ? "source" : undefined}>
              <Value value={value} cut={cut} />
              {file && <Download file={file}>Download</Download>}
            </dd>
          </div>
        ))}
      </dl>
      {fields.length > shown && (
        <button type="button" class="fold" onClick={stayingNear(() => setShown(shown + STEP.fields))}>
          Show more of {count(fields.length - shown, "field")}
        </button>
      )}
    </div>
  );
}
