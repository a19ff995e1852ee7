// A page's filters. They have no state but the URL, so what a field says is always what the page is about.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Waiting } from "../load.tsx";
import { setParameter } from "../route.tsx";

const TYPING_MS = 250;

interface FilterProps {
  query: URLSearchParams;
  name: string;
  label: string;
}

export const valueIn = (query: URLSearchParams, name: string): string => query.get(name)?.trim() ?? "";

export function TextFilter({ query, name, label, hint = "Any" }: FilterProps & { hint?: string }): VNode {
  return (
    <label>
      {label}
      <input
        type="search"
        placeholder={hint}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        value={query.get(name) ?? ""}
        onInput={(event) => setParameter(name, event.currentTarget.value)}
      />
    </label>
  );
}

export function ChoiceFilter({ query, name, label, choices }: FilterProps & { choices: string[][] }): VNode {
  return (
    <label>
      {label}
      <select value={query.get(name) ?? ""} onChange={(event) => setParameter(name, event.currentTarget.value)}>
        {choices.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

/** What the filters select. It goes at the first keystroke, with all its controls, and is made anew once typing pauses. */
export function Filtered({ query, children }: { query: URLSearchParams; children: ComponentChildren }): VNode {
  const wanted = query.toString();
  const [shown, setShown] = useState(wanted);
  useEffect(() => {
    const timer = setTimeout(() => setShown(wanted), TYPING_MS);
    return () => clearTimeout(timer);
  }, [wanted]);
  return shown === wanted ? <div>{children}</div> : <Waiting />;
}
