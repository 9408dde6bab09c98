// Each entry's gap to the chosen one, and its p-value.
const data = embedded("data");
const entryRows = [...byId("entries").tBodies[0].rows];

function showGaps() {
  const rival = byId("rival").selectedIndex;
  entryRows.forEach((row, place) => {
    const [gap, p] = [data.scores[place] - data.scores[rival], data.p[place][rival]];
    const [gapCell, pCell] = [...row.cells].slice(-3);
    gapCell.dataset.value = gap;
    gapCell.textContent = p === null ? "-" : `${gap > 0 ? "+" : ""}${gap.toFixed(4)}`;
    pCell.dataset.value = p ?? "";
    pCell.textContent = p !== null && p < 0.001 ? "<0.001" : figure(p);
  });
  sortRows(byId("entries"));
}

filled(byId("rival"), { onchange: showGaps });
showGaps();
