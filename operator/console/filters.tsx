import type { VNode } from "preact";
import { setParameter } from "./route.tsx";

interface FilterProps {
  query: URLSearchParams;
  name: string;
  label: string;
}

export function TextFilter({ query, name, label }: FilterProps): VNode {
  const value = query.get(name) ?? "";
  return (
    <label>
      {label}
      <input
        type="search"
        placeholder="Any"
        defaultValue={value}
        onChange={(event) => setParameter(name, event.currentTarget.value.trim())}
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
