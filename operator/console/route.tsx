import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Me } from "../api/routes/me.ts";

export function navigate(to: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", to);
  dispatchEvent(new PopStateEvent("popstate"));
}

export function useUrl(): URL {
  const [, setHref] = useState(location.href);
  useLayoutEffect(() => {
    const update = (): void => setHref(location.href);
    addEventListener("popstate", update);
    return () => removeEventListener("popstate", update);
  }, []);
  return new URL(location.href);
}

/** Filters live in the URL, so that a view can be shared and survives a reload. */
export function setParameter(name: string, value: string): void {
  const url = new URL(location.href);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  navigate(url.href, { replace: true });
}

export function approvalPath(namespace: string, id: string): string {
  return `/approvals/${encodeURIComponent(namespace)}/${encodeURIComponent(id)}`;
}

export function Link({ to, current, children }: { to: string; current?: boolean; children: ComponentChildren }): VNode {
  function follow(event: MouseEvent): void {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    navigate(to);
  }
  return (
    <a href={to} onClick={follow} aria-current={current ? "page" : undefined}>
      {children}
    </a>
  );
}

export interface PageProps {
  me: Me;
  namespace: string;
  /** Whether RBAC grants the person something in the namespace, such as "list audit". */
  may(permission: string): boolean;
  query: URLSearchParams;
}
