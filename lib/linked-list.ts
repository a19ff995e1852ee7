interface Node<T> {
  value?: T;
  previous?: Node<T>;
  next?: Node<T>;
}

/**
 * For values that come and go with each request. A Set would keep them in memory until the next full collection: each
 * table that V8 replaces keeps its entries, and points to its successor.
 */
export class LinkedList<T extends object> {
  #last?: Node<T>;

  get isEmpty(): boolean {
    return this.#last === undefined;
  }

  /** Returns the function that removes it, which says whether it was still there. */
  add(value: T): () => boolean {
    const node: Node<T> = { value, previous: this.#last, next: undefined };
    if (this.#last) this.#last.next = node;
    this.#last = node;
    return () => {
      const { previous, next } = node;
      if (!node.value) return false;
      if (previous) previous.next = next;
      if (next) next.previous = previous;
      else this.#last = previous;
      node.value = node.previous = node.next = undefined;
      return true;
    };
  }

  /** Oldest first. It leaves out what is added or removed meanwhile. */
  *[Symbol.iterator](): Iterator<T> {
    const nodes: Node<T>[] = [];
    for (let node = this.#last; node; node = node.previous) nodes.push(node);
    for (const { value } of nodes.reverse()) if (value) yield value;
  }
}
