// Where the arrow keys lead.

class Walk {
  #trail = []; // the steps left or right so far, so that the opposite key goes back

  /** The node to select. `peers` gives those of the selection's kind, for when Focus hides them. */
  next(selected, [dx, dy], { slots, columns }, top, peers) {
    const here = slots.get(selected);
    const distance = (slot) => Math.abs(slot.y - (here?.y ?? top)) + Math.abs(slot.column.x - (here?.column.x ?? 0));
    const nearest = (choices) => choices.filter(Boolean).sort((a, b) => distance(a) - distance(b))[0]?.node;
    if (!here) return nearest([...(columns[0]?.cards ?? [])]);
    if (dy) return peers ? peers[peers.indexOf(selected) + dy] : nearest(here.column.cards.filter((slot) => (slot.y - here.y) * dy > 0));
    if (this.#trail.at(-1)?.to !== selected) this.#trail = [];
    if (this.#trail.at(-1)?.dx === -dx) return this.#trail.pop().from;
    const to = nearest((dx < 0 ? selected.parents : selected.children).map((node) => slots.get(node)));
    if (to) this.#trail.push({ from: selected, to, dx });
    return to;
  }
}
