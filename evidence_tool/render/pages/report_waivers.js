// Waivers: who gave each, and when and why it ended.

function waiverState({ in_force: isInForce, ended_at: endedAt, why }) {
  if (isInForce) return el("span", { class: "verdict is-waived" }, "in force");
  return lines(el("strong", {}, endedAt ? "ended" : "has no effect"), aside(endedAt), why);
}

function waiversTable() {
  const isShown = assetFilter();
  return {
    headers: ["State", "Asset", "Partition", "By", "Given", "Until", "Reason"],
    items: DATA.waivers.filter(({ asset }) => isShown(asset)).toReversed(),
    cellsOf: (waiver) => [
      waiverState(waiver),
      cellLink(waiver.asset, waiver.partition),
      waiver.partition === WHOLE ? "every partition" : waiver.partition,
      waiver.by,
      waiver.at,
      waiver.until ?? "the failure ends",
      waiver.reason,
    ],
  };
}
