import type { LabelRequirement, LabelSelector } from "../../../crds/common.ts";

function holds({ key, operator, values = [] }: LabelRequirement, labels: Record<string, string>): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const listed = value !== undefined && values.includes(value);
  return { In: listed, NotIn: !listed, Exists: value !== undefined, DoesNotExist: value === undefined }[operator];
}

/** An absent or empty selector selects everything. */
export function selects(selector: LabelSelector | undefined, labels: Record<string, string>): boolean {
  if (!selector) return true;
  const { matchLabels, matchExpressions } = selector;
  for (const key in matchLabels) if (labels[key] !== matchLabels[key]) return false;
  return !matchExpressions || matchExpressions.every((requirement) => holds(requirement, labels));
}

const requirementsOf = ({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): LabelRequirement[] => [
  ...Object.entries(matchLabels).map(([key, value]): LabelRequirement => ({ key, operator: "In", values: [value] })),
  ...matchExpressions,
];

export const selectsAll = (selector: LabelSelector | undefined): boolean => requirementsOf(selector).length === 0;

/** Whether some labels satisfy both. */
export function mayBothSelect(one: LabelSelector | undefined, other: LabelSelector | undefined): boolean {
  const all = [...requirementsOf(one), ...requirementsOf(other)];
  return [...new Set(all.map(({ key }) => key))].every((key) => {
    const own = all.filter((any) => any.key === key);
    // No label's value has a space, so that stands for one that nobody lists.
    const values = own.find(({ operator }) => operator === "In")?.values ?? [" "];
    return [{}, ...values.map((value) => ({ [key]: value }))].some((labels) => own.every((any) => holds(any, labels)));
  });
}
